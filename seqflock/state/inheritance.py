"""The groups that an upgrade hands from an earlier format's state to the buckets, by way of a folder."""

import hashlib
from pathlib import Path

from seqflock.state import snapshot
from seqflock.state.bucketing import bucket_of
from seqflock.state.buckets import Bucket
from seqflock.state.groups import StoredGroup, restore_group
from seqflock.stream.engine import Setup


def bequeath(group: StoredGroup, folder: Path) -> None:
    name = f"{bucket_of(group.name)}-{hashlib.sha256(group.name.encode()).hexdigest()[:32]}.group"
    snapshot.write_file(folder / name, snapshot.chunks([group]))


def first_bucket(number: int, setup: Setup, folder: str | None) -> Bucket:
    """A bucket that has no state of its own yet."""
    bucket = Bucket(setup)
    if folder and not Path(folder).is_dir():
        raise snapshot.StoredStateError(f"{folder} is gone, and it held the groups from before the upgrade")
    for path in sorted(Path(folder).glob(f"{number}-*.group")) if folder else ():
        reader = snapshot.Reader(path.read_bytes())
        group = restore_group(reader.read(StoredGroup), setup)
        reader.finish()
        bucket.engine.add(group)
        bucket.engine.unreported[group.name] = None
    return bucket
