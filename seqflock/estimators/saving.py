"""Saving, loading and pickling of the public models."""

import os
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any, ClassVar, Self

import numpy as np

from seqflock.clustering.symbols import Vocabulary
from seqflock.state.editing import give_names, leading_method, refitted
from seqflock.state.models import ModelFile, parse_models, read_models, restore_trained, store_trained, write_models
from seqflock.stream.trained import Trained


class Saving:
    _method: ClassVar[str]  # "seqclu" or "process".
    _state: Any
    _vocabulary: Vocabulary | None
    _channel_names: list[str] | None
    _cutting: dict[str, Any]  # How a loaded model's sequences were cut, which `--model` repeats.
    _names: tuple[Any, list[str] | None]  # Of a process model's clusters, with the state that they are for.
    _check_fitted: Callable[..., None]
    get_params: Callable[..., dict[str, Any]]
    labels_: np.ndarray

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write the whole model, pending sequences included. An earlier file survives a failure."""
        self._check_fitted()
        stored = self._parameters_of(self._state)
        others = {name: value for name, value in self.get_params().items() if name not in stored}
        parameters = {name: value if isinstance(value, int) else None for name, value in others.items()}
        write_models(
            Path(path),
            ModelFile({"default": store_trained(self._trained())}, parameters, getattr(self, "labels_", None)),
        )

    @classmethod
    def load(cls, path: str | os.PathLike[str], group: str | None = None) -> Self:
        """Read a file from `save` or `seqflock cluster --save`. One with several groups needs `group`."""
        saved = read_models(Path(path))
        if group is None and len(saved.groups) == 1:
            group = next(iter(saved.groups))
        if group is None or group not in saved.groups:
            raise ValueError(f"{path} holds the groups {list(saved.groups)[:10]}: choose one with `group`")
        trained = restore_trained(saved.groups[group])
        state = cls._state_in(trained)
        if state is None:
            raise ValueError(f"{path} holds no {cls.__name__}")
        model = cls(**cls._parameters_of(state), **saved.parameters)
        model._state, model._channel_names, model._cutting = state, trained.channel_names, trained.cutting
        model._vocabulary = None if trained.symbols is None else Vocabulary(trained.symbols)
        if leading_method(trained) == cls._method:
            model._names = state, trained.cluster_names
        if saved.labels is not None:
            model.labels_ = saved.labels
        return model

    def name_clusters(self, names: Sequence[str]) -> Self:
        """Give each cluster a name, in order. The names are saved with the model, and its results carry them."""
        self._check_fitted()
        give_names(self._trained(), names)
        self._names = self._state, list(names)
        vars(self).update(self._parameters_of(self._state))
        return self

    def refit(self, n_clusters: int | str) -> Self:
        """Cluster the sequences that the model remembers again, with another number of clusters."""
        self._check_fitted()
        self._state = self._state_in(refitted(self._trained(), n_clusters))
        vars(self).update(self._parameters_of(self._state))
        if hasattr(self, "labels_"):
            del self.labels_
        return self

    @property
    def cluster_names_(self) -> list[str | None]:
        """By cluster number, and None for a cluster that has no name."""
        names = dict(enumerate(self._given_names() or ()))
        return [names.get(number) for number in range(self.n_clusters_)]  # type: ignore[attr-defined]

    def _given_names(self) -> list[str] | None:
        self._check_fitted()
        if self._method == "seqclu":
            return list(self._state.cluster_names) or None
        named_state, names = getattr(self, "_names", (None, None))
        return names if named_state is self._state else None

    def __getstate__(self) -> dict[str, Any]:
        """Copies and pickles go through the stored format too, which leaves out the caches."""
        if not hasattr(self, "_state"):
            return vars(self).copy()
        stored = b"".join(ModelFile.of({"default": self._trained()}).chunks())
        return vars(self) | {"_state": stored, "_names": (None, None)}

    def __setstate__(self, attributes: dict[str, Any]) -> None:
        self.__dict__.update(attributes)
        if "_state" in attributes:
            trained = restore_trained(parse_models(attributes["_state"]).groups["default"])
            self._state = self._state_in(trained)
            self._names = self._state, trained.cluster_names

    @staticmethod
    def _parameters_of(state: Any) -> dict[str, Any]:
        raise NotImplementedError

    @classmethod
    def _state_in(cls, trained: Trained) -> Any:
        return trained.shapes if cls._method == "seqclu" else trained.processes

    def _trained(self) -> Trained:
        cutting = {name: value for name, value in getattr(self, "_cutting", {}).items() if name != "method"}
        trained = Trained(cutting=cutting, channel_names=self._channel_names, cluster_names=self._given_names())
        trained.symbols = None if self._vocabulary is None else self._vocabulary.symbols
        setattr(trained, "shapes" if self._method == "seqclu" else "processes", self._state)
        return trained
