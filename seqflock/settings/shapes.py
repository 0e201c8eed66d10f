"""The settings of SeqClu-PV."""

from typing import Annotated, Literal

from msgspec import Meta

from seqflock.settings.checked import Checked

MAX_CLUSTERS = 100
MAX_SHAPE_LENGTH = 20_000  # DTW is quadratic in this.
BAND = 0.1

Seeds = list[list[list[list[float]]]]  # cluster, sequence, time, channel


class SeqCluSettings(Checked, kw_only=True, frozen=True):
    n_clusters: Annotated[int, Meta(ge=1, le=MAX_CLUSTERS)] | Literal["auto"]
    prototypes: Annotated[int, Meta(ge=1, le=64, description="Prototypes per cluster: the paper's p.")] = 8
    representatives: Annotated[
        int, Meta(ge=1, description="Prototypes per cluster that approximation asks first: the paper's p'.")
    ] = 3
    approximate: Annotated[bool, Meta(description="Ask the representatives first (PV-A).")] = False
    buffer: Annotated[
        int, Meta(ge=0, le=1000, description="Candidate prototypes to collect before judging them (PV-B).")
    ] = 0
    voting: Annotated[bool, Meta(description="Keep prototypes by votes. Off is the online baseline.")] = True
    min_representativeness: Annotated[
        float, Meta(ge=0, le=1, description="Below this, a cluster's distance is never approximated.")
    ] = 0.5
    ratio: Annotated[float, Meta(ge=0, le=1e6, description="Weight of representativeness against votes.")] = 2.0
    distance: Annotated[
        Literal["auto", "dtw", "fused"],
        Meta(description="DTW is the paper's distance. The fused one is learnt from the data. Auto chooses."),
    ] = "auto"
    band: Annotated[
        float, Meta(ge=0, le=1, description="Warping allowed, as a fraction of the length. 1 is unbanded.")
    ] = BAND
    cost: Annotated[Literal["euclidean", "squared"], Meta(description="DTW's point cost.")] = "euclidean"
    normalize: Annotated[
        Literal["auto", "z", "channel", "none"],
        Meta(description="Z-normalise each sequence, scale each channel once for all sequences, or keep the units."),
    ] = "auto"
    warm_up: Annotated[
        int, Meta(ge=0, le=2400, description="Sequences to collect before the first clusters. 0 chooses.")
    ] = 0
    correct_spread: Annotated[
        bool, Meta(description="Compare distances to cluster centres, not the paper's averages.")
    ] = True
    adapt: Annotated[bool, Meta(description="Cluster again when the stream changes.")] = True
    robust: Annotated[
        bool, Meta(description="Never take a few odd sources, or overlapping windows, for a change of the stream.")
    ] = True
    cluster_names: Annotated[list[str] | None, Meta(description="A name for each cluster, in order.")] = None
    seeds: Seeds | None = None

    def __post_init__(self) -> None:
        if self.approximate and self.representatives >= self.prototypes:
            raise ValueError("approximate needs fewer representatives than prototypes")
        if self.seeds is not None and (len(self.seeds) != self.n_clusters or not all(self.seeds)):
            raise ValueError(f"seeds hold {len(self.seeds)} classes, but k is {self.n_clusters}")
        if self.cluster_names and len(self.cluster_names) != self.n_clusters:
            raise ValueError(f"there are {len(self.cluster_names)} cluster names, but k is {self.n_clusters}")
        if self.distance == "fused" and self._tunes_dtw:
            raise ValueError("band and cost belong to DTW, and the fused distance has neither")

    @property
    def dtw_only(self) -> bool:
        """Whether DTW was asked for: by name, or under "auto" by any setting that says how to compare."""
        return self.distance == "dtw" or (self.distance == "auto" and (self._tunes_dtw or self.normalize != "auto"))

    @property
    def _tunes_dtw(self) -> bool:
        return self.band != BAND or self.cost != "euclidean"
