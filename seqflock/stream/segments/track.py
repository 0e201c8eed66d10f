"""One open sequence of segments, from its samples in order to its windows."""

import numpy as np
from msgspec import Struct

from seqflock.sequences import MAX_HELD_VALUES, fill_gaps
from seqflock.settings import MAX_SHAPE_LENGTH
from seqflock.stream.columns import Label, Segment
from seqflock.stream.rejections import Origin, Rejection
from seqflock.stream.rules import Rules
from seqflock.stream.work import Listener, Part, Piece


def all_missing(name: str) -> Rejection:
    return Rejection("all-missing", "the sequence has no reading at all, in at least one channel", name)


class Track(Struct, eq=False):
    """Samples are float64 bytes here, which are much cheaper to join and cut than small arrays are."""

    name: str
    key: int
    occurrence: int
    origin: Origin  # Its first record.
    start: int  # The offset of the first sample received.
    position: int  # The offset of the next one.
    heard_at: float = 0.0
    label: Label | None = None
    span: tuple[int, int] | None = None
    early: list[Segment] = []  # Those that wait for a gap before them, by offset.
    skipped: list[tuple[int, int]] = []
    blank_steps: int = 0  # Missing readings that came before the group's channels were known.
    leading: bytes = b""  # The first steps, while a channel has had no reading.
    latest: bytes = b""  # The last step that was passed on.
    unassigned: bytearray = bytearray()  # The samples that no window has passed yet.
    passed: int = 0
    too_long: bool = False

    def filled(self, data: bytes, channels: int) -> bytes:
        """The steps that can be passed on now, with each missing reading filled in. Raises Rejection."""
        blanks, self.blank_steps = np.full(self.blank_steps * channels, np.nan).tobytes(), 0
        values = np.frombuffer(self.latest + self.leading + blanks + data).reshape(-1, channels)
        self.leading = b""
        if not np.isnan(values).all(axis=0).any():
            return fill_gaps(values).tobytes()[len(self.latest) :]
        if values.size > MAX_HELD_VALUES:
            self.start = self.position
            raise all_missing(self.name)
        self.leading = values.tobytes()
        return b""

    def cut_windows(self, data: bytes, rules: Rules, listener: Listener) -> None:
        step_bytes = len(self.latest)
        self.unassigned += data
        while 0 < rules.window_samples * step_bytes <= len(self.unassigned):
            listener.piece(self._piece(rules.window_samples, None))
            del self.unassigned[: rules.stride_samples * step_bytes]
            self.passed += rules.stride_samples
        if len(self.unassigned) > MAX_SHAPE_LENGTH * step_bytes:
            self.unassigned, self.too_long = bytearray(), True

    def cut_whole(self, listener: Listener) -> None:
        """With windows, only a sequence that is shorter than one is assigned whole."""
        if self.unassigned and not self.passed:
            listener.piece(self._piece(len(self.unassigned) // len(self.latest), self.span))

    def _piece(self, length: int, span: tuple[int, int] | None) -> Piece:
        values = np.frombuffer(self.unassigned[: length * len(self.latest)]).reshape(length, -1)
        offset = self.start + self.passed
        return Piece(Part(self.name, self.occurrence, self.label, offset, length, *(span or ())), values)
