"""Running the engine in this process, on input that has no clock."""

from collections.abc import Iterable, Iterator

from threadpoolctl import threadpool_limits

from seqflock.stream.columns import Block
from seqflock.stream.engine import Engine, Setup
from seqflock.stream.results import Result
from seqflock.stream.trained import Trained


class LocalRun:
    def __init__(self, setup: Setup) -> None:
        self.engine = Engine(setup)

    def results(self, blocks: Iterable[Block]) -> Iterator[list[Result]]:
        with threadpool_limits(1):  # As in the job, so that sums round alike.
            for block in blocks:
                self.engine.receive(block)
                yield self.engine.advance(0.0)
            yield from self.engine.finish()

    def trained(self) -> dict[str, Trained]:
        return {
            name: group.clusterer.trained() for name, group in self.engine.groups.items() if group.clusterer.samples
        }
