"""What a report is made from: results and models, of a data set that is clustered now or of a job."""

import pickle
from collections import defaultdict
from collections.abc import Iterable, Iterator
from contextlib import closing, suppress
from pathlib import Path
from typing import IO

from seqflock.cli.polls import NOT_A_RESULT, decoded, read_polls
from seqflock.cli.rows import Row, rows_of
from seqflock.cli.tally import Tally
from seqflock.errors import UserError
from seqflock.formats.files.opening import open_text
from seqflock.kafka.places import Place
from seqflock.kafka.security import Security
from seqflock.settings import ReadOptions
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
            self._add(record, rows)
        pickle.dump(rows, self._spool)

    def read(self, place: Place, security: Security) -> None:
        """A job's results, as far as they go now."""
        with closing(read_polls(place, security, follow=False)) as polls:
            for poll in polls:
                rows: dict[Key, list[Row]] = defaultdict(list)
                for raw in poll:
                    try:
                        self._add(decoded(raw)[0], rows)
                    except NOT_A_RESULT:
                        self.other_records += 1
                pickle.dump(rows, self._spool)

    def rows(self) -> Iterator[tuple[Key, list[Row]]]:
        self._spool.seek(0)
        with suppress(EOFError):
            while True:
                yield from pickle.load(self._spool).items()

    def _add(self, record: Result, rows: dict[Key, list[Row]]) -> None:
        self.tally.add(record)
        if record["type"] in ("assignment", "clustering"):
            rows[record["group"], METHOD_OF[record["type"]]] += rows_of(record)


def holds_results(place: Place) -> bool:
    """Data can come only from a path, so a topic is a job's output."""
    if not isinstance(place, Path):
        return True
    if not place.is_file():
        return False
    try:
        with open_text(place, ReadOptions(), errors="replace") as file:
            first_line = file.read(LONGEST_RESULT).lstrip().partition("\n")[0]
        Tally().add(decoded(first_line.encode())[0])
    except (UserError, *NOT_A_RESULT):  # What is wrong with data is for its reader to say.
        return False
    return True
