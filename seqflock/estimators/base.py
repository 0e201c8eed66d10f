"""What both public models share: scikit-learn's conventions, named input, saving and loading."""

import os
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Any, ClassVar, Self

import numpy as np
from sklearn.base import BaseEstimator, ClusterMixin
from sklearn.exceptions import NotFittedError

from seqflock.formats.files.items import Item
from seqflock.sequences import as_collection, as_sequence, check_channels, fill_gaps, strip_padding
from seqflock.settings import ReadOptions
from seqflock.state import snapshot
from seqflock.state.models import ModelFile, Models, read_models, write_models


class Estimator(ClusterMixin, BaseEstimator):
    _method: ClassVar[str]  # Its field in a model file.
    _state: Any
    channels_first: bool
    labels_: np.ndarray

    def fit_transform(self, X: Any, y: Any = None) -> np.ndarray:
        return self.fit(X).transform(X)

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write the whole model, pending sequences included. An earlier file survives a failure."""
        self._check_fitted()
        stored = self._parameters_of(self._state)
        others = {name: value for name, value in self.get_params().items() if name not in stored}
        parameters = {name: value if isinstance(value, int) else None for name, value in others.items()}
        write_models(Path(path), ModelFile({"default": self._models()}, parameters, getattr(self, "labels_", None)))

    @classmethod
    def load(cls, path: str | os.PathLike[str], group: str | None = None) -> Self:
        """Read a file from `save` or `seqflock cluster --save`. One with several groups needs `group`."""
        saved = read_models(Path(path))
        if group is None and len(saved.groups) == 1:
            group = next(iter(saved.groups))
        if group is None or group not in saved.groups:
            raise ValueError(f"{path} holds the groups {list(saved.groups)[:10]}: choose one with `group`")
        state = getattr(saved.groups[group], cls._method)
        if state is None:
            raise ValueError(f"{path} holds no {cls.__name__}")
        model = cls(**cls._parameters_of(state), **saved.parameters)
        model._state = state
        if saved.labels is not None:
            model.labels_ = saved.labels
        return model

    def __getstate__(self) -> dict[str, Any]:
        """Copies and pickles go through the stored format too, which leaves out the caches."""
        return vars(self) | ({"_state": snapshot.dumps(self._models())} if hasattr(self, "_state") else {})

    def __setstate__(self, attributes: dict[str, Any]) -> None:
        self.__dict__.update(attributes)
        if "_state" in attributes:
            self._state = getattr(snapshot.loads(attributes["_state"], Models), self._method)

    @staticmethod
    def _parameters_of(state: Any) -> dict[str, Any]:
        raise NotImplementedError

    def _models(self) -> Models:
        return Models(**{self._method: self._state})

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
