"""All that one group has learnt: what a model file holds for it, and what a group can start from."""

from dataclasses import dataclass, field
from typing import Any, Protocol

from seqflock.clustering.processes.named import NamedProcesses
from seqflock.clustering.shapes.model import SeqCluModel


@dataclass
class Trained:
    shapes: SeqCluModel | None = None
    processes: NamedProcesses | None = None
    cutting: dict[str, Any] = field(default_factory=dict)  # The settings that cut its input into pieces.
    channel_names: list[str] | None = None
    symbols: list[str] | None = None
    lead: str | None = None  # The method that suits.
    cluster_names: list[str] | None = None  # Of that method's clusters.

    @property
    def channels(self) -> int | None:
        return (self.shapes and self.shapes.channels) or (self.processes and self.processes.channels) or None


class Start(Protocol):
    """Where groups get the models that they start from."""

    @property
    def digest(self) -> str:
        """Tells one file from another."""

    @property
    def frozen(self) -> bool: ...

    def trained(self, group: str) -> Trained | None:
        """Unless frozen, a copy that the group may change."""

    def packed(self, group: str) -> dict[str, bytes]:
        """The same as stored state keeps it, under its name in the file. Empty if the group has none."""
