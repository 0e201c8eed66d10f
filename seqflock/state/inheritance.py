"""The groups that an upgrade hands from an earlier format's state to the buckets, by way of a folder."""

import hashlib
from pathlib import Path

from seqflock.state import snapshot
from seqflock.state.bucketing import bucket_of
from seqflock.state.buckets import Bucket, under_setup
from seqflock.state.groups import StoredGroup, restore_group
from seqflock.state.setups import StoredSetup, restore_setup, store_setup
from seqflock.stream.engine import Setup
from seqflock.stream.results import Result


def bequeath(group: StoredGroup, setup: Setup, folder: Path) -> None:
    """`setup` is the one that the group ran under."""
    digest = hashlib.sha256(group.name.encode(errors="surrogatepass")).hexdigest()[:32]
    share = folder / str(bucket_of(group.name))
    share.mkdir(exist_ok=True)
    snapshot.write_file(share / f"{digest}.group", snapshot.chunks([store_setup(setup), group]))


def first_bucket(number: int, setup: Setup, folder: str | None) -> tuple[Bucket, list[Result]]:
    """A bucket that has no state of its own yet, and the results that its groups give as they go on under `setup`."""
    if folder and not Path(folder).is_dir():
        raise snapshot.StoredStateError(f"{folder} is gone, and it held the groups from before the upgrade")
    bucket = None
    for path in sorted(Path(folder, str(number)).glob("*.group")) if folder else ():
        reader = snapshot.Reader(path.read_bytes())
        stored_setup, stored = reader.read(StoredSetup), reader.read(StoredGroup)
        reader.finish()
        bucket = bucket or Bucket(restore_setup(stored_setup, None))
        engine = bucket.engine
        engine.add(restore_group(stored, engine.setup))
        engine.unreported[stored.name] = None
        # The input's clock goes on from where the groups last heard of it, even if no record comes.
        engine.inbox.clock = max(engine.inbox.clock, stored.heard_at)
    return under_setup(bucket, setup) if bucket else (Bucket(setup), [])
