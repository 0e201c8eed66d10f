"""The public SeqClu model."""

from collections.abc import Sequence
from typing import Any, Literal, Self

import msgspec
import numpy as np
from numpy.typing import ArrayLike
from sklearn.exceptions import NotFittedError

from seqflock.clustering.shapes.model import Assignment, SeqCluModel
from seqflock.clustering.shapes.prototypes import Member
from seqflock.estimators.base import Estimator
from seqflock.sequences import fill_gaps
from seqflock.settings import MAX_SHAPE_LENGTH, SeqCluSettings


class SeqClu(Estimator):
    """Groups whole sequences by shape, one at a time, with SeqClu-PV (te Wierik et al.).

    Each cluster is a few prototypes. A sequence joins the cluster whose prototypes are nearest under DTW, and
    either votes for one of them or competes to replace one. The first clusters come from a warm-up of 24 k
    sequences, and are made again when the stream changes. docs/settings.md explains each parameter.

    >>> SeqClu(n_clusters=2).fit_predict([[1, 2, 3], [1, 2, 4], [9, 8]])
    array([0, 0, 1])

    >>> model = SeqClu(n_clusters=2, warm_up=2)
    >>> model.update("rise", [1, 2, 3])
    []
    >>> [(assignment.sequence, assignment.cluster) for assignment in model.update("fall", [9, 8, 1])]
    [('rise', 0), ('fall', 1)]
    """

    _method = "seqclu"
    _state: SeqCluModel

    def __init__(
        self,
        n_clusters: int | Literal["auto"] = "auto",
        *,
        prototypes: int = 8,
        representatives: int = 3,
        approximate: bool = False,
        buffer: int = 0,
        voting: bool = True,
        min_representativeness: float = 0.5,
        ratio: float = 2.0,
        distance: Literal["auto", "dtw", "fused"] = "auto",
        band: float | None = 0.1,
        cost: Literal["euclidean", "squared"] = "euclidean",
        normalize: Literal["auto", "z", "none"] = "auto",
        warm_up: int = 0,
        correct_spread: bool = True,
        adapt: bool = True,
        robust: bool = True,
        cluster_names: list[str] | None = None,
        seeds: Sequence[Sequence[ArrayLike]] | None = None,
        channels_first: bool = False,
        random_state: int | None = 0,
    ) -> None:
        self.n_clusters = n_clusters
        self.prototypes = prototypes
        self.representatives = representatives
        self.approximate = approximate
        self.buffer = buffer
        self.voting = voting
        self.min_representativeness = min_representativeness
        self.ratio = ratio
        self.distance = distance
        self.band = band
        self.cost = cost
        self.normalize = normalize
        self.warm_up = warm_up
        self.correct_spread = correct_spread
        self.adapt = adapt
        self.robust = robust
        self.cluster_names = cluster_names
        self.seeds = seeds
        self.channels_first = channels_first
        self.random_state = random_state

    def update(self, name: str | int, values: ArrayLike) -> list[Assignment]:
        """Take one whole sequence. Returns the assignments that are now final: none during the warm-up."""
        model = self._model()
        sequence = _within_limit(fill_gaps(self._sequence(values, model.channels)))
        self._state = model
        return model.update(str(name), sequence.copy())

    def flush(self) -> list[Assignment]:
        """End the warm-up and empty the buffer. Returns the assignments that were pending."""
        return self._state.flush() if hasattr(self, "_state") else []

    def fit(self, X: Any, y: Any = None) -> Self:
        """Start afresh, and visit X in an order drawn from `random_state`. `y` is ignored."""
        return self._learn(self._new_model(), X, shuffle=True)

    def partial_fit(self, X: Any, y: Any = None) -> Self:
        """Go on with X in its order, and flush. `labels_` is then that of X."""
        return self._learn(self._model(), X, shuffle=False)

    def assign(self, X: Any) -> list[Assignment]:
        """`predict` with distances and novelty."""
        names, sequences = self._queries(X)
        return [
            self._state.assignment(Member(names[index] if names else str(index), index, values))
            for index, values in enumerate(sequences)
        ]

    def predict(self, X: Any) -> np.ndarray:
        """The nearest cluster of each sequence. The model does not change."""
        return np.array([assignment.cluster for assignment in self.assign(X)])

    def transform(self, X: Any) -> np.ndarray:
        """Each sequence's distance to each cluster's centre; infinite for a cluster that is not in use."""
        _, sequences = self._queries(X)
        out = np.full((len(sequences), self.n_clusters_), np.inf)
        out[:, : len(self._state.clusters)] = [self._state.centre_distances(values) for values in sequences]
        return out

    @property
    def n_clusters_(self) -> int:
        """The number of clusters, also where it was chosen from the data."""
        return self._started().k or 0

    @property
    def normalize_(self) -> str:
        """The normalisation in use: "z" or "none"."""
        view = self._started().view
        return "z" if view and view.z else "none"

    @property
    def prototypes_(self) -> list[list[np.ndarray]]:
        """Each cluster's prototypes, as (time, channels) arrays in the data's units."""
        return [[member.values.copy() for member in cluster.prototypes] for cluster in self._started().clusters]

    @property
    def prototype_names_(self) -> list[list[str]]:
        return [[member.name for member in cluster.prototypes] for cluster in self._started().clusters]

    @property
    def votes_(self) -> list[np.ndarray]:
        """The votes of each prototype."""
        return [cluster.votes.copy() for cluster in self._started().clusters]

    @property
    def representatives_(self) -> list[str]:
        """The name of each cluster's most central prototype."""
        return [cluster.medoid.name for cluster in self._started().clusters]

    @property
    def cost_(self) -> float:
        """Definition 7 of the paper: the sum of the final assignments' distances."""
        return self._started().cost

    @property
    def n_dtws_(self) -> int:
        """How many distances learning has computed."""
        return self._started().dtws

    @staticmethod
    def _parameters_of(state: SeqCluModel) -> dict[str, Any]:
        return msgspec.structs.asdict(state.settings)

    def _model(self) -> SeqCluModel:
        return self._state if hasattr(self, "_state") else self._new_model()

    def _new_model(self) -> SeqCluModel:
        parameters = {name: getattr(self, name) for name in SeqCluSettings.__struct_fields__}
        if self.band is None:
            parameters["band"] = 1.0
        if self.seeds is not None:
            parameters["seeds"] = [self._whole_sequences(sequences, None)[1] for sequences in self.seeds]
        return SeqCluModel.new(SeqCluSettings.checked(parameters))

    def _learn(self, model: SeqCluModel, X: Any, shuffle: bool) -> Self:
        names, sequences = self._whole_sequences(X, model.channels)
        sequences = [_within_limit(values).copy() for values in sequences]
        first, order = model.arrivals, np.arange(len(sequences))
        if shuffle and len(sequences) > model.warm_up_size:
            np.random.default_rng(self.random_state).shuffle(order)
        assignments = []
        for index in order.tolist():
            assignments += model.update(names[index] if names else str(first + index), sequences[index])
        labels = np.empty(len(sequences), np.int64)
        for assignment in assignments + model.flush():
            if assignment.arrival >= first:
                labels[order[assignment.arrival - first]] = assignment.cluster
        self._state, self.labels_ = model, labels
        return self

    def _started(self) -> SeqCluModel:
        self._check_fitted()
        if self._state.view is None:
            raise NotFittedError("this SeqClu is still warming up: send more sequences, or call flush")
        return self._state

    def _queries(self, X: Any) -> tuple[list[str] | None, list[np.ndarray]]:
        names, sequences = self._whole_sequences(X, self._started().channels)
        return names, [_within_limit(values) for values in sequences]


def _within_limit(values: np.ndarray) -> np.ndarray:
    if len(values) > MAX_SHAPE_LENGTH:
        raise ValueError(
            f"a sequence of {len(values):,} samples is over SeqClu's limit of {MAX_SHAPE_LENGTH:,}: "
            "pass each window of it as a sequence, or use ProcessClustering"
        )
    return values
