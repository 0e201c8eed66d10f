"""The public ProcessClustering model."""

from typing import Any, Literal, Self

import msgspec
import numpy as np
from numpy.typing import ArrayLike
from sklearn.exceptions import NotFittedError

from seqflock.clustering.processes.model import ProcessModel
from seqflock.clustering.processes.named import NamedProcesses
from seqflock.estimators.base import Estimator
from seqflock.sequences import has_gaps
from seqflock.settings import MAX_CLUSTERS, ProcessSettings


class ProcessClustering(Estimator):
    """Groups growing sequences by the process that generates them (Khaleghi et al., Algorithm 2).

    Sequences are compared by how often each short pattern of values occurs in them, so their lengths and
    timing do not matter. Memory per sequence is bounded. docs/settings.md explains each parameter.

    >>> model = ProcessClustering(n_clusters=2)
    >>> for _ in range(50):
    ...     model.update("blinks", [0, 1, 0, 1])
    ...     model.update("pulses", [0, 0, 1, 1])
    ...     model.update("blinks too", [1, 0, 1, 0])
    >>> model.clustering()
    {'blinks': 0, 'pulses': 1, 'blinks too': 0}
    """

    _method = "process"
    _state: NamedProcesses

    def __init__(
        self,
        n_clusters: int = 2,
        *,
        algorithm: Literal["refined", "paper", "offline"] = "refined",
        counting: Literal["auto", "joint"] = "auto",
        exact: bool = False,
        half_life: int = 0,
        channels_first: bool = False,
    ) -> None:
        self.n_clusters = n_clusters
        self.algorithm = algorithm
        self.counting = counting
        self.exact = exact
        self.half_life = half_life
        self.channels_first = channels_first

    def update(self, name: str | int, values: ArrayLike) -> None:
        """Append a segment to the named sequence."""
        state = self._state if hasattr(self, "_state") else self._new_state()
        segment = self._sequence(values, state.channels)
        state.append(str(name), segment, has_gaps(segment))
        self._state = state

    def end(self, name: str | int) -> dict[str, int]:
        """Declare a sequence complete, so that its memory can be freed and its name used again.

        Ended sequences leave in batches. Returns those that leave now, with their last clusters.
        """
        self._check_fitted()
        return self._state.end(str(name))

    def clustering(self) -> dict[str, int]:
        """Each sequence's cluster, in order of first appearance. Asking changes no later result."""
        if not hasattr(self, "_state") or not self._state.model.sources:
            return {}
        return self._state.by_name(self._state.model.clustering())

    def distance_matrix(self) -> np.ndarray:
        """The distances between all sequences held, in order of first appearance."""
        return self._started().model.distance_matrix()

    def fit(self, X: Any, y: Any = None) -> Self:
        """Start afresh with the sequences of X. `y` is ignored."""
        state = self._new_state()
        names, sequences = self._whole_sequences(X, None)
        if names and len(set(names)) < len(names):
            raise ValueError("fit needs a different name for each sequence")
        state.model.calibrate(sequences)
        return self._learn(state, names, sequences)

    def partial_fit(self, X: Any, y: Any = None) -> Self:
        """Add the sequences of X; named ones continue those of the same name. `labels_` is then that of X."""
        state = self._state if hasattr(self, "_state") else self._new_state()
        return self._learn(state, *self._whole_sequences(X, state.channels))

    def predict(self, X: Any) -> np.ndarray:
        """The nearest cluster of each sequence. The model does not change."""
        return self.transform(X).argmin(axis=1)

    def transform(self, X: Any) -> np.ndarray:
        """Each sequence's distance to each cluster; infinite for a cluster that is not in use."""
        state = self._started()
        return state.model.cluster_distances(self._whole_sequences(X, state.channels)[1])

    @property
    def representatives_(self) -> list[str | None]:
        """The name of the sequence that stands most for each cluster."""
        return self._started().representatives()

    @staticmethod
    def _parameters_of(state: NamedProcesses) -> dict[str, Any]:
        return {"n_clusters": state.model.k, **msgspec.structs.asdict(state.model.settings)}

    def _new_state(self) -> NamedProcesses:
        if not (isinstance(self.n_clusters, int | np.integer) and 1 <= self.n_clusters <= MAX_CLUSTERS):
            raise ValueError(f"n_clusters must be a number from 1 to {MAX_CLUSTERS}, not {self.n_clusters!r}")
        parameters = {name: getattr(self, name) for name in ProcessSettings.__struct_fields__}
        return NamedProcesses(ProcessModel(ProcessSettings.checked(parameters), int(self.n_clusters)))

    def _learn(self, state: NamedProcesses, names: list[str] | None, sequences: list[np.ndarray]) -> Self:
        if names is None:
            numbers = range(state.keys, state.keys + len(sequences) + len(state.open))
            names = [name for name in map(str, numbers) if name not in state.open][: len(sequences)]
        for name, values in zip(names, sequences, strict=True):
            state.append(name, values, gaps=False)
        state.model.anchor()
        self._state = state
        clusters = self.clustering()
        self.labels_ = np.array([clusters[name] for name in names])
        return self

    def _started(self) -> NamedProcesses:
        self._check_fitted()
        if not self._state.model.sources:
            raise NotFittedError("this ProcessClustering has seen only missing readings")
        return self._state
