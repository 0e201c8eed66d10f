"""Every setting that shapes results, once: the Python models, the options and config files all use these."""

from collections.abc import Mapping
from typing import Annotated, Any, Literal, Self

import msgspec
from msgspec import Meta, Struct

from seqflock.errors import UserError

MAX_CLUSTERS = 100
LONGEST_HALF_LIFE = 2**29  # Counts always fade at least this fast, which keeps them within int32.
MAX_SHAPE_LENGTH = 20_000  # DTW is quadratic in this.

Seeds = list[list[list[list[float]]]]  # cluster, sequence, time, channel


class Checked(Struct, kw_only=True, frozen=True, forbid_unknown_fields=True):
    @classmethod
    def checked(cls, values: Mapping[str, Any]) -> Self:
        """Build from plain values. The ValueError for a bad one names it."""
        try:
            return msgspec.convert(msgspec.to_builtins(values, enc_hook=lambda value: value.tolist()), cls)
        except (msgspec.ValidationError, AttributeError) as error:
            raise UserError(f"bad setting: {error}".replace("$.", "")) from None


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
    band: Annotated[
        float, Meta(ge=0, le=1, description="Warping allowed, as a fraction of the length. 1 is unbanded.")
    ] = 0.1
    cost: Annotated[Literal["euclidean", "squared"], Meta(description="DTW's point cost.")] = "euclidean"
    normalize: Annotated[
        Literal["auto", "z", "none"],
        Meta(description="Z-normalise each sequence's channels, or keep levels and sizes."),
    ] = "auto"
    warm_up: Annotated[
        int, Meta(ge=0, le=2400, description="Sequences to collect before the first clusters. 0 means 3kp.")
    ] = 0
    correct_spread: Annotated[
        bool, Meta(description="Compare distances to cluster centres, not the paper's averages.")
    ] = True
    adapt: Annotated[bool, Meta(description="Cluster again when the stream changes.")] = True
    seeds: Seeds | None = None

    def __post_init__(self) -> None:
        if self.approximate and self.representatives >= self.prototypes:
            raise ValueError("approximate needs fewer representatives than prototypes")
        if self.seeds is not None and (len(self.seeds) != self.n_clusters or not all(self.seeds)):
            raise ValueError(f"seeds hold {len(self.seeds)} classes, but k is {self.n_clusters}")


class ProcessSettings(Checked, kw_only=True, frozen=True):
    exact: Annotated[bool, Meta(description="The paper's distance on the values as given. Keeps every sample.")] = False
    algorithm: Annotated[
        Literal["refined", "paper", "offline"],
        Meta(description="Algorithm 2, refined or with the paper's weights. Offline is Algorithm 1."),
    ] = "refined"
    half_life: Annotated[
        int,
        Meta(ge=0, le=LONGEST_HALF_LIFE, description="Samples after which a sequence's counts weigh half. 0 is off."),
    ] = 0

    def __post_init__(self) -> None:
        if self.half_life and (self.exact or self.half_life < 64):
            raise ValueError("half_life must be at least 64 samples, and does not go with exact")


class StreamSettings(Checked, kw_only=True, frozen=True):
    method: Annotated[Literal["seqclu", "process", "both"], Meta(description="Which methods run.")] = "both"
    window: Annotated[
        int, Meta(ge=0, le=MAX_SHAPE_LENGTH, description="Assign every window of this many samples. 0 is off.")
    ] = 0
    stride: Annotated[
        int, Meta(ge=0, description="Samples from one window's start to the next. 0 means the window.")
    ] = 0
    idle: Annotated[
        float, Meta(ge=0, le=1e9, description="End a sequence after this many silent seconds. 0 is never.")
    ] = 0.0

    def __post_init__(self) -> None:
        if self.stride > self.window:
            raise ValueError("stride needs a window at least as long, or samples would be skipped")


class Settings(Struct, frozen=True):
    """All that one group's results depend on, besides its records."""

    stream: StreamSettings
    seqclu: SeqCluSettings
    process: ProcessSettings

    @classmethod
    def from_flat(cls, values: Mapping[str, Any]) -> Self:
        """Build from one mapping of names, as in a config file.

        >>> Settings.from_flat({"n_clusters": 3, "window": 50}).stream.window
        50
        """
        rest = dict(values)
        stream = StreamSettings.checked(_take(rest, StreamSettings))
        process = ProcessSettings.checked(_take(rest, ProcessSettings))
        seqclu = SeqCluSettings.checked(rest)
        if seqclu.n_clusters == "auto" and stream.method == "process":
            raise UserError("only SeqClu can choose k: give -k a number, or use --method both")
        return cls(stream, seqclu, process)

    def flat(self) -> dict[str, Any]:
        parts = msgspec.structs.astuple(self)
        return {name: value for part in parts for name, value in msgspec.structs.asdict(part).items()}


def _take(values: dict[str, Any], section: type[Struct]) -> dict[str, Any]:
    return {name: values.pop(name) for name in section.__struct_fields__ if name in values}


class ReadOptions(Checked, kw_only=True, frozen=True):
    """What a file does not say about itself. Each is inferred where that is safe."""

    layout: Annotated[
        Literal["auto", "long", "wide"], Meta(description="Long: a row is a time step. Wide: a row is a sequence.")
    ] = "auto"
    id_column: Annotated[str | None, Meta(description="The column that names sequences, or 'none'.")] = None
    time_column: Annotated[str | None, Meta(description="The column that orders rows, or 'none'.")] = None
    label_column: Annotated[str | None, Meta(description="The column of known classes, or 'none'.")] = None
    value_columns: Annotated[str | None, Meta(description="The columns of readings, comma-separated.")] = None
    time_format: Annotated[str | None, Meta(description="For times that are not ISO 8601, as %d/%m/%Y.")] = None
    decimal: Annotated[Literal["auto", "point", "comma"], Meta(description="The decimal mark.")] = "auto"
    axes: Annotated[
        Literal["auto", "channels-last", "channels-first"], Meta(description="The order of a .npy file's axes.")
    ] = "auto"
