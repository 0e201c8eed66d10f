"""Checkpoints and savepoints, and the Kafka sink's part of their metadata."""

import re
import struct
from dataclasses import dataclass, field
from pathlib import Path

from seqflock.errors import UserError
from seqflock.kafka.transactions import Transaction

_MAGIC = bytes.fromhex("4960672d")


@dataclass(frozen=True)
class SinkState:
    generation: int
    transactions: list[Transaction]  # Their output counts as written, but they may not be committed yet.


@dataclass(frozen=True)
class RestorePoint:
    path: Path
    uri: str
    metadata: bytes = field(repr=False)

    @property
    def number(self) -> int:
        if not self.metadata.startswith(_MAGIC) or len(self.metadata) < 16:
            raise UserError(f"{self} is damaged: put it back from a copy, or start over with --fresh")
        return int.from_bytes(self.metadata[8:16])

    @property
    def is_savepoint(self) -> bool:
        return not self.path.name.startswith("chk-")

    def __str__(self) -> str:
        return self.uri.removeprefix("file://")

    def sink_state(self, job_id: str) -> SinkState:
        """The sink's state is small, so it stands in the metadata itself, in two parts.

        The writer's part names the transactions that it has handed over, and the committer's part describes them.
        If they do not show, nothing can be said of this checkpoint's output, and that is an error.
        """
        prefix = re.escape(job_id.encode()) + rb"\.(\d+)"
        try:
            generation, handed_over = self._writer(prefix)
            transactions = self._committer(prefix)
            if handed_over <= {transaction.id for transaction in transactions}:
                return SinkState(generation, transactions)
        except (ValueError, struct.error):
            pass
        raise UserError(
            f"cannot find the Kafka transactions of this job in {self}, so its output may be incomplete: "
            "put it back from a copy, or start over with --fresh"
        )

    def _writer(self, prefix: bytes) -> tuple[int, set[str]]:
        """Version 2, a size, the prefix, three numbers, and a list of (id, checkpoint)."""
        found = re.search(rb"\0\0\0\x02.{4}\0." + prefix + rb"\0.{11}(.{4})", self.metadata, re.DOTALL)
        if not found:
            raise ValueError
        handed_over, at = set(), found.end()
        for _ in range(int.from_bytes(found[2])):
            name = self._text_at(at)
            at += 2 + len(name)
            (checkpoint,) = struct.unpack_from(">q", self.metadata, at)
            at += 8
            if checkpoint == self.number:  # Those of earlier checkpoints may be committed, and gone from the committer.
                handed_over.add(name)
        return int(found[1]), handed_over

    def _committer(self, prefix: bytes) -> list[Transaction]:
        """For each transaction: version 1, a size, the epoch, the producer and the id."""
        transactions = []
        for found in re.finditer(prefix + rb"-\d+-\d", self.metadata):
            name = self._text_at(found.start() - 2)
            version, size, epoch, producer = struct.unpack_from(">iihq", self.metadata, found.start() - 20)
            if (version, size) == (1, 12 + len(name)):
                transactions.append(Transaction(name, producer, epoch))
        return transactions

    def _text_at(self, at: int) -> str:
        """Java writes a string's length before it."""
        (length,) = struct.unpack_from(">H", self.metadata, at)
        return self.metadata[at + 2 : at + 2 + length].decode()
