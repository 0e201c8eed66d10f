"""Saving, loading and pickling of the public models."""

import os
from collections.abc import Callable
from pathlib import Path
from typing import Any, ClassVar, Self

import numpy as np

from seqflock.state import snapshot
from seqflock.state.models import ModelFile, Models, read_models, write_models


class Saving:
    _method: ClassVar[str]  # Its field in a model file.
    _state: Any
    _check_fitted: Callable[..., None]
    get_params: Callable[..., dict[str, Any]]
    labels_: np.ndarray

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
