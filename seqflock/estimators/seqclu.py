"""The public SeqClu model."""

from collections.abc import Mapping, Sequence
from typing import Any, Literal, Self

import msgspec
import numpy as np
from numpy.typing import ArrayLike
from sklearn.exceptions import NotFittedError

from seqflock.clustering.shapes.grouping import silhouette
from seqflock.clustering.shapes.memory import short_sample
from seqflock.clustering.shapes.model import SeqCluModel
from seqflock.clustering.shapes.results import Assignment, Explanation
from seqflock.errors import UserError
from seqflock.estimators.base import Estimator
from seqflock.sequences import fill_gaps
from seqflock.settings import MAX_SHAPE_LENGTH, SeqCluSettings

MOST_SCORED = 1000  # Sequences, as a silhouette compares every pair.


class SeqClu(Estimator):
    """Groups whole sequences by shape, one at a time, with SeqClu-PV (te Wierik et al.).

    Each cluster is a few prototypes. A sequence joins the cluster whose prototypes are nearest, and either votes for
    one of them or competes to replace one. The distance and the first clusters come from a warm-up, and are made
    again when the stream changes. docs/shapes.md explains each parameter.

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
        normalize: Literal["auto", "z", "channel", "none"] = "auto",
        warm_up: int = 0,
        correct_spread: bool = True,
        adapt: bool = True,
        robust: bool = True,
        cluster_names: list[str] | None = None,
        seeds: Sequence[Sequence[ArrayLike]] | Mapping[str, Sequence[ArrayLike]] | None = None,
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
        model = getattr(self, "_state", None) or self._seeded_model()
        sequence = _within_limit(fill_gaps(self._sequence(values, model.channels if model else None)))
        self._state = model or self._new_model()
        return self._state.update_many([str(name)], [sequence.copy()])

    def flush(self) -> list[Assignment]:
        """End the warm-up and empty the buffer. Returns the assignments that were pending."""
        return self._state.flush() if hasattr(self, "_state") else []

    def fit(self, X: Any, y: Any = None, **reading: Any) -> Self:
        """Start afresh, and visit X in an order drawn from `random_state`. `y` is ignored."""
        return self._learn(None, X, reading, shuffle=True)

    def partial_fit(self, X: Any, y: Any = None, **reading: Any) -> Self:
        """Go on with X in its order, and flush. `labels_` is then that of X."""
        return self._learn(getattr(self, "_state", None), X, reading, shuffle=False)

    def assign(self, X: Any, **reading: Any) -> list[Assignment]:
        """`predict` with distances and novelty."""
        model = self._started()
        return model.assign(*self._read(X, model.channels, reading))

    def predict(self, X: Any, **reading: Any) -> np.ndarray:
        """The nearest cluster of each sequence. The model does not change."""
        return np.array([assignment.cluster for assignment in self.assign(X, **reading)])

    def transform(self, X: Any, **reading: Any) -> np.ndarray:
        """Each sequence's distance to each cluster's centre; infinite for a cluster that is not in use."""
        model = self._started()
        _, sequences = self._read(X, model.channels, reading)
        out = np.full((len(sequences), model.k or 0), np.inf)
        out[:, : len(model.clusters)] = model.centre_distances(sequences)
        return out

    def explain(self, X: Any, **reading: Any) -> list[Explanation]:
        """For each sequence: its cluster, the runner-up, the margin, the nearest prototype and each channel's share."""
        model = self._started()
        return [model.explain(values) for values in self._read(X, model.channels, reading)[1]]

    def score(self, X: Any, y: Any = None, **reading: Any) -> float:
        """The silhouette of `predict(X)` under the model's distance: from -1 to 1, and higher is better.

        `y` is ignored. Of a large X, an even sample of 1,000 sequences is scored.
        """
        model = self._started()
        names, sequences = self._read(X, model.channels, reading)
        step = -(-len(sequences) // MOST_SCORED)
        labels = [assignment.cluster for assignment in model.assign(names[::step], sequences[::step])]
        return silhouette(model.distances_between(sequences[::step]), np.array(labels))

    @property
    def n_clusters_(self) -> int:
        """The number of clusters, also where it was chosen from the data."""
        return self._started().k or 0

    @property
    def found_groups_(self) -> bool:
        """False if k was to be chosen, and the sequences form one cloud."""
        return self._started().found_groups

    @property
    def distance_(self) -> str:
        """The distance in use: "dtw" or "fused"."""
        return self._started().distance_name

    @property
    def normalize_(self) -> str:
        """The normalisation in use: "z", "channel" or "none"."""
        return self._started().normalization

    @property
    def cluster_names_(self) -> list[str | None]:
        """Each cluster's name, or None. Set it to name the clusters of a fitted model."""
        model = self._started()
        return [*model.cluster_names, *[None] * (model.k or 0)][: model.k]

    @cluster_names_.setter
    def cluster_names_(self, names: Sequence[str | None]) -> None:
        if isinstance(names, str) or len(names) != self.n_clusters_:
            raise UserError(f"give a list of {self.n_clusters_} names, one for each cluster")
        self._state.cluster_names = [None if name is None else str(name) for name in names]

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

    def _new_model(self, **overrides: Any) -> SeqCluModel:
        parameters = {name: getattr(self, name) for name in SeqCluSettings.__struct_fields__} | overrides
        if self.band is None:
            parameters["band"] = 1.0
        if self._symbols and self.normalize != "auto":
            raise UserError("symbols have no sizes to normalise: leave `normalize` at 'auto'")
        return SeqCluModel.new(SeqCluSettings.checked(parameters), self._symbols)

    def _seeded_model(self) -> SeqCluModel | None:
        """Seeds are read before any other input. Without them, the first input says whether there are symbols."""
        if self.seeds is None:
            self._new_model()  # A bad setting is reported before the input is read.
            return None
        classes, names = self.seeds, self.cluster_names
        if isinstance(classes, Mapping):
            names = names or [str(name) for name in classes]
            classes = list(classes.values())
        seeds = [self._whole_sequences(sequences, None)[1] for sequences in classes]
        k = len(seeds) if self.n_clusters == "auto" else self.n_clusters
        return self._new_model(n_clusters=k, seeds=seeds, cluster_names=names)

    def _learn(self, model: SeqCluModel | None, X: Any, reading: dict[str, Any], shuffle: bool) -> Self:
        model = model or self._seeded_model()
        first = model.arrivals if model else 0
        names, sequences = self._read(X, model.channels if model else None, reading, first)
        model = model or self._new_model()
        order = np.arange(len(sequences))
        if shuffle and len(sequences) > min(model.warm_up_size, model.early_size or model.warm_up_size):
            np.random.default_rng(self.random_state).shuffle(order)
        assignments = model.update_many([names[at] for at in order], [sequences[at].copy() for at in order])
        labels = np.empty(len(sequences), np.int64)
        for assignment in assignments + model.flush():
            if assignment.arrival >= first:
                labels[order[assignment.arrival - first]] = assignment.cluster
        self._state = model
        self.labels_ = labels
        return self

    def _started(self) -> SeqCluModel:
        """The model. In a warm-up that is long enough for a first answer, a copy in which it has ended."""
        self._check_fitted()
        model = self._state
        if model.started:
            return model
        if model.arrivals < (model.settings.warm_up or short_sample(model.settings, model.k)):
            raise NotFittedError("this SeqClu is still warming up: send more sequences, or call flush")
        model = model.warm_up_copy()
        model.flush()
        return model

    def _read(
        self, X: Any, channels: int | None, reading: dict[str, Any], first: int = 0
    ) -> tuple[list[str], list[np.ndarray]]:
        """Sequences without names are numbered from `first`."""
        names, sequences = self._whole_sequences(X, channels, **reading)
        names = names or [str(first + index) for index in range(len(sequences))]
        return names, [_within_limit(values) for values in sequences]


def _within_limit(values: np.ndarray) -> np.ndarray:
    if len(values) > MAX_SHAPE_LENGTH:
        raise ValueError(
            f"a sequence of {len(values):,} samples is over SeqClu's limit of {MAX_SHAPE_LENGTH:,}: "
            "pass each window of it as a sequence, or use ProcessClustering"
        )
    return values
