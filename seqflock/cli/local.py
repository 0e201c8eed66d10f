"""`seqflock cluster`: the job's engine, in this process."""

from collections.abc import Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from msgspec.structs import replace

from seqflock.formats.files.reading import STDIN
from seqflock.producers.blocks import Visit, read_blocks
from seqflock.settings import ReadOptions, Settings
from seqflock.state.models import ModelFile, write_models
from seqflock.stream.columns import Block
from seqflock.stream.engine import Setup
from seqflock.stream.local import LocalRun
from seqflock.stream.results import Result
from seqflock.stream.rules import Rules
from seqflock.stream.trained import Start


def local_run(reading: ReadOptions, settings: Settings, seed: int, start: Start | None = None) -> LocalRun:
    return LocalRun(Setup(Rules.for_input(settings, reading, seed, is_file=True), start=start))


def in_zone_of(settings: Settings, reading: ReadOptions) -> ReadOptions:
    """A model's windows bring their own time zone."""
    if reading.timezone == "UTC" and settings.stream.timed_settings:
        return replace(reading, timezone=settings.stream.timezone)
    return reading


def cluster_files(
    paths: Sequence[Path],
    reading: ReadOptions,
    settings: Settings,
    visit: Visit,
    start: Start | None,
    save: Path | None,
) -> Iterator[list[Result]]:
    reading = in_zone_of(settings, reading)
    run = local_run(reading, settings, visit.seed, start)
    blocks = read_blocks(paths, reading, settings, visit)
    yield from run.results(blocks if Path(STDIN) in paths else _read_ahead(blocks))
    if save and (trained := run.trained()):
        write_models(save, ModelFile.of(trained))


def _read_ahead(blocks: Iterator[Block]) -> Iterator[Block]:
    """Another core reads the next block while this one clusters. Parsers and kernels release the GIL."""
    with ThreadPoolExecutor(1) as reader:
        block = reader.submit(next, blocks, None).result()
        while block is not None:
            coming = reader.submit(next, blocks, None)
            yield block
            block = coming.result()
