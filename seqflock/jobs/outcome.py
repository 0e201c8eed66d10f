"""Whether a job that reached the end of its input made anything of it. Its output tells, as its metrics are gone."""

from collections import Counter
from collections.abc import Generator, Iterable
from contextlib import closing
from pathlib import Path

import msgspec

from seqflock.jobs.manifest import Manifest
from seqflock.jobs.progress import by_cause
from seqflock.jobs.spec import JobSpec


class _Result(msgspec.Struct):
    type: str = ""
    code: str = ""
    reason: str = ""
    message: str = ""


def why_nothing_was_used(spec: JobSpec, manifest: Manifest, counted: Counter[str]) -> str | None:
    """None if there are results. `counted` has the rejections that the metrics last showed, for output without them."""
    with closing(_output(spec, manifest)) as lines:
        return explain_emptiness(lines, counted)


def explain_emptiness(lines: Iterable[bytes], counted: Counter[str]) -> str | None:
    rejected: Counter[str] = Counter()
    examples: dict[str, str] = {}
    notice = None
    for line in lines:
        try:
            result = msgspec.json.decode(line, type=_Result)
        except msgspec.DecodeError:  # Somebody else writes to the topic too.
            continue
        if result.type == "rejected":
            rejected[result.code] += 1
            examples.setdefault(result.code, result.reason)
        elif result.type == "notice":
            notice = result.message
        else:
            return None
    if rejected:
        cause, count = rejected.most_common(1)[0]
        return f"{rejected.total():,} were rejected, {count:,} of them as {cause}: {examples[cause]}"
    if counted:
        return f"they were rejected ({by_cause(counted)})"
    return notice or "the input held none from where the job started, or too few readings for a result"


def _output(spec: JobSpec, manifest: Manifest) -> Generator[bytes, None, None]:
    if sink := spec.output_topic:
        with closing(sink.read(follow=False, offsets=manifest.output_offsets)) as polls:
            for poll in polls:
                yield from poll
    elif isinstance(spec.sink, Path) and spec.sink.is_file():
        with spec.sink.open("rb") as file:
            yield from file
