"""What both public models share: scikit-learn's conventions, and named input."""

from collections.abc import Iterable, Mapping
from typing import Any

import numpy as np
from sklearn.base import BaseEstimator, ClusterMixin
from sklearn.exceptions import NotFittedError

from seqflock.estimators.saving import Saving
from seqflock.formats.files.items import Item
from seqflock.sequences import as_collection, as_sequence, check_channels, fill_gaps, strip_padding
from seqflock.settings import ReadOptions


class Estimator(Saving, ClusterMixin, BaseEstimator):
    channels_first: bool

    def fit_transform(self, X: Any, y: Any = None) -> np.ndarray:
        return self.fit(X).transform(X)

    def __sklearn_is_fitted__(self) -> bool:
        return hasattr(self, "_state")

    def _check_fitted(self) -> None:
        if not self.__sklearn_is_fitted__():
            raise NotFittedError(f"this {type(self).__name__} has seen no data: call fit or update first")

    def _sequence(self, values: Any, channels: int | None) -> np.ndarray:
        array = as_sequence(np.transpose(values) if self.channels_first else values)
        check_channels(array, channels or array.shape[1])
        return array

    def _collection(self, X: Any, channels: int | None) -> tuple[list[str] | None, list[np.ndarray]]:
        """The names, if X has any, and the sequences without their padding."""
        names, sequences = _named(X)
        if self.channels_first and not hasattr(X, "columns") and isinstance(sequences, Iterable):
            sequences = [np.transpose(values) for values in sequences]
        arrays = [strip_padding(array) for array in as_collection(sequences)]
        check_channels(arrays[0], channels or arrays[0].shape[1])
        return names, arrays

    def _whole_sequences(self, X: Any, channels: int | None) -> tuple[list[str] | None, list[np.ndarray]]:
        names, arrays = self._collection(X, channels)
        return names, [fill_gaps(array) for array in arrays]


def _named(X: Any) -> tuple[list[str] | None, Any]:
    if isinstance(X, Mapping):
        return [str(name) for name in X], list(X.values())
    if hasattr(X, "columns"):
        from seqflock.formats.files.tables import read_frame

        X = read_frame(X, ReadOptions())
    if isinstance(X, Iterable) and not isinstance(X, np.ndarray | str | bytes):
        X = list(X)
        if X and all(isinstance(item, Item) for item in X):
            return [item.name for item in X], [item.values for item in X]
    return None, X
