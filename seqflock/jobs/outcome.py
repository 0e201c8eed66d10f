"""Whether a job that reached the end of its input made anything of it. Its output tells, as its metrics are gone."""

from collections import Counter
from collections.abc import Generator, Iterable
from contextlib import closing
from pathlib import Path

import msgspec

from seqflock.jobs.manifest import Manifest
from seqflock.jobs.progress import Progress, by_cause
from seqflock.jobs.spec import JobSpec


class _Result(msgspec.Struct):
    type: str = ""
    code: str = ""
    reason: str = ""
    message: str = ""


def why_nothing_was_used(spec: JobSpec, manifest: Manifest, last_seen: Progress) -> str | None:
    """None if there are results. `last_seen` is from the metrics, which miss the job's last moments."""
    # A job that was not bounded from its start may have had results that its topic no longer holds.
    if not manifest.bounded and (last_seen.used or not last_seen.rejected):
        return None
    with closing(_output(spec, manifest)) as lines:
        reason = explain_emptiness(lines, last_seen.rejected)
    if reason and spec.settings.stream.output_format == "flat" and not last_seen.rejected:
        return "the flat output does not say why, but `output_format='full'` does"
    return reason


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
        # Another writer's open transaction must not hide the job's results.
        polls = sink.read(follow=False, offsets=manifest.output_offsets, isolation_level="read_uncommitted")
        with closing(polls):
            for poll in polls:
                yield from poll
    elif isinstance(spec.sink, Path) and spec.sink.is_file():
        with spec.sink.open("rb") as file:
            yield from file
