"""What both public models share: scikit-learn's conventions, named input, saving and loading."""

import os
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Any, ClassVar, Self

import msgspec
import numpy as np
from sklearn.base import BaseEstimator, ClusterMixin
from sklearn.exceptions import NotFittedError

from seqflock.producers.items import Item
from seqflock.sequences import as_collection, as_sequence, check_channels, fill_gaps, strip_padding
from seqflock.state import snapshot


class Saved(msgspec.Struct):
    kind: str
    parameters: dict[str, Any]
    state: msgspec.Raw
    labels: np.ndarray


class Estimator(ClusterMixin, BaseEstimator):
    _state_type: ClassVar[type]
    _state: Any
    channels_first: bool
    labels_: np.ndarray

    def fit_transform(self, X: Any, y: Any = None) -> np.ndarray:
        return self.fit(X).transform(X)

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write the whole model, pending sequences included. An earlier file survives a failure."""
        self._check_fitted()
        parameters = msgspec.to_builtins(self.get_params(), enc_hook=lambda value: value.tolist())
        labels = getattr(self, "labels_", np.zeros(0)).astype(np.int64)
        state = msgspec.Raw(snapshot.pack(self._state))
        snapshot.write_file(Path(path), snapshot.dumps(Saved(type(self).__name__, parameters, state, labels)))

    @classmethod
    def load(cls, path: str | os.PathLike[str]) -> Self:
        try:
            saved = snapshot.loads(Path(path).read_bytes(), Saved)
            if saved.kind != cls.__name__:
                raise snapshot.StoredStateError(f"it holds a {saved.kind}, not a {cls.__name__}")
            model = cls(**saved.parameters)
            model._state = snapshot.unpack(saved.state, cls._state_type)
        except snapshot.StoredStateError as error:
            raise snapshot.StoredStateError(f"cannot load {path}: {error}") from None
        if len(saved.labels):
            model.labels_ = saved.labels
        return model

    def __getstate__(self) -> dict[str, Any]:
        """Copies and pickles go through the stored format too, which leaves out the caches."""
        return {
            name: snapshot.pack(value) if name == "_state" else value for name, value in vars(self).items()
        }

    def __setstate__(self, attributes: dict[str, Any]) -> None:
        vars(self).update(attributes)
        if "_state" in attributes:
            self._state = snapshot.unpack(attributes["_state"], self._state_type)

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
        from seqflock.producers.tables import read_frame

        X = read_frame(X)
    if isinstance(X, Iterable) and not isinstance(X, np.ndarray | str | bytes):
        X = list(X)
        if X and all(isinstance(item, Item) for item in X):
            return [item.name for item in X], [item.values for item in X]
    return None, X
