"""The public ProcessClustering model."""

from typing import Any, Literal, NamedTuple, Self

import msgspec
import numpy as np
from numpy.typing import ArrayLike
from sklearn.exceptions import NotFittedError

from seqflock.clustering.processes.model import ProcessModel
from seqflock.clustering.processes.named import NamedProcesses
from seqflock.estimators.base import Estimator
from seqflock.sequences import has_gaps
from seqflock.settings import MAX_CLUSTERS, ProcessSettings


class ProcessAssignment(NamedTuple):
    sequence: str
    cluster: int
    novelty: float  # From 0 to 1, and about 0.5 for a typical member.
    fits: bool  # False if it is like no cluster.
    cluster_name: str | None


class ProcessExplanation(NamedTuple):
    """Why a sequence is in its cluster."""

    cluster: int
    runner_up: int | None
    margin: float  # From 0 to 1: how much nearer the cluster is than the runner-up.
    nearest_prototype: str  # The cluster's representative.
    channel_shares: list[float]  # How much each channel speaks for the cluster, against the runner-up.
    novelty: float


class ProcessClustering(Estimator):
    """Groups growing sequences by the process that generates them (Khaleghi et al., Algorithm 2).

    Sequences are compared by how often each short pattern of values occurs in them, so their lengths and
    timing do not matter. Memory per sequence is bounded. docs/processes.md explains each parameter.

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
        n_clusters: int | Literal["auto"] = 2,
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
        segment = self._sequence(values, self._channels)
        state = self._state if hasattr(self, "_state") else self._new_state()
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
        if not hasattr(self, "_state") or not self._state.model.samples:
            return {}
        return self._state.by_name(self._state.model.clustering())

    def novelty(self) -> dict[str, float]:
        """How unusual each sequence is for its cluster: from 0 to 1, and about 0.5 for a typical member."""
        state = self._started()
        return {state.names[key]: novelty for key, novelty in state.model.clustering().novelty.items()}

    def distance_matrix(self) -> np.ndarray:
        """The distances between all sequences held, in order of first appearance."""
        return self._started().model.distance_matrix()

    def fit(self, X: Any, y: Any = None, **reading: Any) -> Self:
        """Start afresh with the sequences of X. `y` is ignored."""
        self._checked_parameters()
        names, sequences = self._whole_sequences(X, None, **reading)
        if names and len(set(names)) < len(names):
            raise ValueError("fit needs a different name for each sequence")
        state = self._new_state()
        state.model.calibrate(sequences)
        self._learn(state, names, sequences)
        if not self.exact:  # A saved model says whether it suits its data. Exact distances are too dear for that.
            state.model.review()
        return self

    def partial_fit(self, X: Any, y: Any = None, **reading: Any) -> Self:
        """Add the sequences of X; named ones continue those of the same name. `labels_` is then that of X."""
        names, sequences = self._whole_sequences(X, self._channels, **reading)
        return self._learn(self._state if hasattr(self, "_state") else self._new_state(), names, sequences)

    def predict(self, X: Any, **reading: Any) -> np.ndarray:
        """The nearest cluster of each sequence. The model does not change."""
        return self.transform(X, **reading).argmin(axis=1)

    def transform(self, X: Any, **reading: Any) -> np.ndarray:
        """Each sequence's distance to each cluster; infinite for a cluster that is not in use."""
        state = self._started()
        return state.model.cluster_distances(self._whole_sequences(X, state.channels, **reading)[1])

    def assign(self, X: Any, **reading: Any) -> list[ProcessAssignment]:
        """`predict` with novelty."""
        state = self._started()
        names, sequences = self._whole_sequences(X, state.channels, **reading)
        named = zip(names or map(str, range(len(sequences))), state.model.assign(sequences), strict=True)
        titles = dict(enumerate(self._given_names() or ()))
        return [ProcessAssignment(name, *assigned, titles.get(assigned[0])) for name, assigned in named]

    def explain(self, X: Any, **reading: Any) -> list[ProcessExplanation]:
        """For each sequence: its cluster, the runner-up, the margin, the representative and each channel's share."""
        state = self._started()
        found = map(state.model.explain, self._whole_sequences(X, state.channels, **reading)[1])
        return [
            ProcessExplanation(
                one.cluster, one.runner_up, one.margin, state.names[one.nearest], one.channel_shares, one.novelty
            )
            for one in found
        ]

    def score(self, X: Any, y: Any = None, **reading: Any) -> float:
        """The simplified silhouette: how much nearer a sequence is to its cluster than to the next, in the mean.

        From 0 to 1, and higher is better. One cluster scores 0. `y` is ignored.
        """
        distances = np.sort(self.transform(X, **reading), axis=1)
        if np.isfinite(distances[0]).sum() < 2:
            return 0.0
        return float(((distances[:, 1] - distances[:, 0]) / np.maximum(distances[:, 1], 1e-300)).mean())

    @property
    def representatives_(self) -> list[str | None]:
        """The name of the sequence that stands most for each cluster."""
        return self._started().representatives()

    @property
    def n_clusters_(self) -> int:
        """The number of clusters, also where it was chosen from the data."""
        return self._started().model.solution().k

    @property
    def found_groups_(self) -> bool:
        """Whether all clusters lie farther apart than chance would put them."""
        return self._started().model.judgement().found_groups

    @property
    def separation_(self) -> float:
        """The distance between the two closest clusters, over what chance can give."""
        return self._started().model.judgement().separation

    @property
    def suits_(self) -> bool:
        """Whether the sequences are stretches of stationary processes, and not shapes."""
        return self._started().model.judgement().suits

    @property
    def _channels(self) -> int | None:
        return self._state.channels if hasattr(self, "_state") else None

    @staticmethod
    def _parameters_of(state: NamedProcesses) -> dict[str, Any]:
        model = state.model
        return {"n_clusters": "auto" if model.chooses_k else model.k, **msgspec.structs.asdict(model.settings)}

    def _new_state(self) -> NamedProcesses:
        """The input must have been read, which shows whether it holds symbols."""
        return NamedProcesses(ProcessModel.new(*self._checked_parameters(), self._symbols))

    def _checked_parameters(self) -> tuple[ProcessSettings, int | Literal["auto"]]:
        k = int(self.n_clusters) if isinstance(self.n_clusters, np.integer) else self.n_clusters
        if k != "auto" and not (isinstance(k, int) and 1 <= k <= MAX_CLUSTERS):
            raise ValueError(f'n_clusters must be "auto" or a number from 1 to {MAX_CLUSTERS}, not {k!r}')
        parameters = {name: getattr(self, name) for name in ProcessSettings.__struct_fields__}
        return ProcessSettings.checked(parameters), k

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
        if not self._state.model.samples:
            raise NotFittedError("this ProcessClustering has seen only missing readings")
        return self._state
