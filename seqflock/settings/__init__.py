"""Every setting, once: the Python models, the options and config files all use these."""

from collections.abc import Mapping
from typing import Any, Self

import msgspec
from msgspec import Struct

from seqflock.errors import UserError
from seqflock.settings.checked import Checked
from seqflock.settings.framing import Framing
from seqflock.settings.processes import LONGEST_HALF_LIFE, ProcessSettings
from seqflock.settings.reading import ReadOptions
from seqflock.settings.shapes import MAX_CLUSTERS, MAX_SHAPE_LENGTH, SeqCluSettings
from seqflock.settings.stream import StreamSettings

__all__ = [
    "LONGEST_HALF_LIFE",
    "MAX_CLUSTERS",
    "MAX_SHAPE_LENGTH",
    "Checked",
    "Framing",
    "ProcessSettings",
    "ReadOptions",
    "SeqCluSettings",
    "Settings",
    "StreamSettings",
]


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
