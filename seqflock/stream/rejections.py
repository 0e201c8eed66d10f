"""Why a record is not used, and where it came from."""

from msgspec import Struct

MAX_RECORD_BYTES = 16 * 2**20
EXCERPT_BYTES = 200


class Rejection(Exception):
    """docs/records.md lists the codes."""

    def __init__(self, code: str, reason: str, sequence: str | None = None) -> None:
        super().__init__(reason)
        self.code, self.reason, self.sequence = code, reason, sequence


class Origin(Struct, frozen=True, gc=False):
    """A record's address, and its first bytes."""

    place: str  # "topic/partition/", or "file:".
    position: int  # The offset, or the line.
    excerpt: bytes
