"""What a report is made from: results and models, of a data set that is clustered now or of a job."""

import pickle
from collections import defaultdict
from collections.abc import Iterable, Iterator
from contextlib import closing, suppress
from pathlib import Path
from typing import IO

import msgspec

from seqflock.cli.polls import NOT_A_RESULT, read_polls
from seqflock.cli.rows import Row, rows_of
from seqflock.cli.tally import Tally
from seqflock.cli.wording import describe
from seqflock.kafka.places import Place
from seqflock.kafka.security import Security
from seqflock.stream.results import METHOD_OF, Result

LONGEST_RESULT = 2**20

Key = tuple[str, str]  # A group and a method.


class Findings:
    """Totals, and every row in a temporary file: which rows the page shows is known only at the end."""

    def __init__(self, spool: IO[bytes]) -> None:
        self.tally = Tally()
        self.other_records = 0
        self._spool = spool

    def add(self, records: Iterable[Result]) -> None:
        rows: dict[Key, list[Row]] = defaultdict(list)
        for record in records:
            self.tally.add(record)
            if record["type"] in ("assignment", "clustering"):
                rows[record["group"], METHOD_OF[record["type"]]] += rows_of(record)
        pickle.dump(rows, self._spool)

    def read(self, place: Place, security: Security) -> None:
        """A job's results, as far as they go now."""
        with closing(read_polls(place, security, follow=False)) as polls:
            for poll in polls:
                records = list(filter(None, map(_as_result, poll)))
                self.other_records += len(poll) - len(records)
                self.add(records)

    def rows(self) -> Iterator[tuple[Key, list[Row]]]:
        self._spool.seek(0)
        with suppress(EOFError):
            while True:
                yield from pickle.load(self._spool).items()


def holds_results(place: Place) -> bool:
    """Data can come only from a path, so a topic is a job's output."""
    if not isinstance(place, Path):
        return True
    if not place.is_file():
        return False
    with place.open("rb") as file:
        return _as_result(file.readline(LONGEST_RESULT)) is not None


def _as_result(raw: bytes) -> Result | None:
    try:
        record = msgspec.json.decode(raw)
        describe(record)
        Tally().add(record)
    except NOT_A_RESULT:
        return None
    return record
