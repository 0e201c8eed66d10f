"""Every setting, once: the Python models, the options and config files all use these."""

from collections.abc import Mapping
from typing import Any, Self

import msgspec
from msgspec import Struct

from seqflock.errors import UserError
from seqflock.settings.checked import Checked
from seqflock.settings.durations import nanoseconds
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

# These reshape no stored state, so they may change from one run of a job to the next.
CHANGEABLE = ("idle", "lateness", "session_gap", "output_format", "cluster_names")


class Settings(Struct, frozen=True):
    """All that a group's results depend on, besides its records."""

    stream: StreamSettings
    seqclu: SeqCluSettings
    process: ProcessSettings
    groups: dict[str, "Settings"] = {}  # For the groups that have settings of their own.

    @classmethod
    def from_flat(cls, values: Mapping[str, Any]) -> Self:
        """Build from one mapping of names, as in a config file. `groups` holds what differs for each group.

        >>> settings = Settings.from_flat({"n_clusters": 3, "window": 50, "groups": {"north": {"window": "1h"}}})
        >>> settings.of_group("north").stream.window, settings.of_group("south").stream.window
        ('1h', 50)
        """
        rest, groups = dict(values), {}
        for name, differences in rest.pop("groups", {}).items():
            try:
                groups[name] = Settings.from_flat({**values, "groups": {}, **differences})
            except UserError as error:
                raise UserError(f"in the settings of the group {name!r}: {error}") from None
        stream = StreamSettings.checked(_take(rest, StreamSettings))
        process = ProcessSettings.checked(_take(rest, ProcessSettings))
        return cls(stream, SeqCluSettings.checked(rest), process, groups)

    def of_group(self, name: str) -> "Settings":
        return self.groups.get(name, self)

    def flat(self) -> dict[str, Any]:
        """What `from_flat` takes."""
        sections = (self.stream, self.seqclu, self.process)
        common = {name: value for section in sections for name, value in msgspec.structs.asdict(section).items()}
        groups = {
            group: {name: value for name, value in settings.flat().items() if value != common[name]}
            for group, settings in self.groups.items()
        }
        return common | {"groups": groups} if groups else common

    def fixed(self) -> dict[str, Any]:
        """The settings that stored state depends on. A group's own are named as `groups.NAME.SETTING`."""
        flat = self.flat()
        groups = flat.pop("groups", {})
        fixed = {name: value for name, value in flat.items() if name not in CHANGEABLE}
        for group, differences in groups.items():
            fixed |= {f"groups.{group}.{name}": value for name, value in differences.items() if name in fixed}
        return fixed | {"resample": nanoseconds(self.stream.resample) / 1e9}


def _take(values: dict[str, Any], section: type[Struct]) -> dict[str, Any]:
    return {name: values.pop(name) for name in section.__struct_fields__ if name in values}
