"""`clustering` records."""

from collections import Counter
from collections.abc import Sequence
from typing import NamedTuple

from seqflock.stream.methods.method import Heading
from seqflock.stream.results import Result, in_parts, result
from seqflock.stream.work import Identity


class Member(NamedTuple):
    identity: Identity
    cluster: int
    novelty: float | None


class Moment(NamedTuple):
    """What holds for all members of one clustering."""

    step: int
    time: int | None
    representatives: list[str | None]
    provisional: bool = False
    ended: bool = False
    final: bool = False


def latest_occurrences(members: Sequence[Member]) -> list[Member]:
    """One for each name, as a reader who keeps a table by name expects."""
    latest: dict[str, Member] = {}
    for member in members:
        known = latest.get(member.identity.name)
        if known is None or member.identity.occurrence > known.identity.occurrence:
            latest[member.identity.name] = member
    return list(latest.values())


def clustering_records(heading: Heading, members: Sequence[Member], moment: Moment) -> list[Result]:
    def build(run: Sequence[Member]) -> Result:
        identities = [member.identity for member in run]
        return result(
            "clustering",
            heading.group,
            step=moment.step,
            time=heading.iso_time(moment.time),
            provisional=moment.provisional,
            final=moment.final,
            clusters={one.identity.name: one.cluster for one in run},
            novelty={one.identity.name: round(one.novelty, 4) for one in run if one.novelty is not None} or None,
            representatives=moment.representatives,
            ended=[one.name for one in identities] if moment.ended else [],
            occurrences={one.name: one.occurrence for one in identities if one.occurrence} or None,
            labels={one.name: one.label for one in identities if one.label is not None} or None,
        )

    # A part holds a name once, so each further occurrence of it goes in a later part.
    runs: list[list[Member]] = []
    seen: Counter[str] = Counter()
    for member in members:
        if seen[member.identity.name] == len(runs):
            runs.append([])
        runs[seen[member.identity.name]].append(member)
        seen[member.identity.name] += 1
    return in_parts(runs, build)
