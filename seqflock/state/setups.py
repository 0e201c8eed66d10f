"""The settings under which a bucket was stored, and whether it can go on under others."""

from typing import Any, Literal

import msgspec

from seqflock.settings import Settings
from seqflock.state.snapshot import Schema, StoredStateError
from seqflock.stream.columns import SYMBOLS
from seqflock.stream.engine import Setup
from seqflock.stream.group import Group
from seqflock.stream.rules import Rules
from seqflock.stream.trained import Start, Trained

# Open sequences are stored as these have cut them, so not even a new model can change them.
CUTTING = ("window", "stride", "resample", "timezone")
MISFIT = "the stored state does not fit the settings"


class StoredSetup(Schema):
    settings: dict[str, Any]
    seed: int
    in_time_order: bool
    own_times: bool
    channels_from: Literal["settings", "fields", "tags"]
    expire: float
    model_digest: str
    frozen: bool


def store_setup(setup: Setup) -> StoredSetup:
    rules, start = setup.rules, setup.start
    return StoredSetup(
        settings=msgspec.to_builtins(rules.settings.flat()),
        seed=rules.seed,
        in_time_order=rules.in_time_order,
        own_times=rules.own_times,
        channels_from=rules.channels_from,
        expire=float(setup.expire),
        model_digest=start.digest if start else "",
        frozen=bool(start and start.frozen),
    )


def restore_setup(stored: StoredSetup, start: Start | None) -> Setup:
    settings = Settings.from_flat(stored.settings)
    rules = Rules(settings, stored.seed, stored.in_time_order, stored.own_times, stored.channels_from)
    return Setup(rules, stored.expire, start)


def check_stages(stored: StoredSetup, present: Setup) -> None:
    """With shards, what a bucket holds depends on their number and on whether the job learns."""
    before, now = stored.settings["shards"], present.rules.settings.stream.shards
    if now != before:
        raise StoredStateError(f"{MISFIT}: shards is {now}, but was {before}")
    if now > 1 and stored.frozen != bool(present.start and present.start.frozen):
        raise StoredStateError(f"{MISFIT}: a job with shards cannot turn `frozen` on or off")


def check_fit(groups: list[Group], earlier: Setup, present: Setup) -> None:
    """Refuse, before anything changes, a setup under which one of these groups could not go on."""
    start = present.start
    is_new_file = bool(start) and getattr(start, "digest", "") != getattr(earlier.start, "digest", "")
    checked: set[tuple[int, int]] = set()  # Most groups share their rules.
    for group in groups:
        before, now = earlier.rules_of(group.name), present.rules_of(group.name)
        # Of a group with shards, only the learner has the model file, and it checks the settings of the models.
        learns = bool(group.clusterer.methods) and not group.clusterer.frozen
        is_shard = now.settings.stream.shards > 1 and not start and not learns
        if (id(before), id(now)) not in checked:
            checked.add((id(before), id(now)))
            _check_settings(group.name, before, now, is_new_file or is_shard)
        trained = start.trained(group.name) if start and (is_new_file or start.frozen) else None
        if trained:
            _check_model(group, trained)
        elif start and start.frozen:
            raise _misfit(group.name, "the frozen model file has no such group")
        elif earlier.start and earlier.start.frozen and not (start and start.packed(group.name)):
            raise _misfit(group.name, "it runs on a frozen model, so `model` must name a file that has it")


def _check_settings(group: str, earlier: Rules, present: Rules, models_may_differ: bool) -> None:
    before, now = earlier.settings.fixed(), present.settings.fixed()
    for name in before.keys() & now.keys():
        # Algorithm 2 alone, or a learner of shards, keeps too little of the open sequences for another method.
        lacks_samples = name == "method" and (not earlier.cuts_pieces or earlier.settings.stream.shards > 1)
        is_free = name.startswith("groups.") or (models_may_differ and name not in CUTTING and not lacks_samples)
        if now[name] != before[name] and not is_free:
            values = "differ from the stored ones" if name == "seeds" else f"is {now[name]}, but was {before[name]}"
            raise _misfit(group, f"{name} {values}")


def _check_model(group: Group, trained: Trained) -> None:
    """Open sequences hold their readings in the group's order of channels, and their symbols as its codes."""
    live = group.clusterer
    channels = SYMBOLS if trained.symbols is not None else trained.channels
    if live.channels is None or channels is None:
        return
    is_renamed = trained.channel_names and live.channel_names and trained.channel_names != live.channel_names
    if channels != live.channels or (is_renamed and channels != SYMBOLS):
        theirs, ours = _described(channels, trained.channel_names), _described(live.channels, live.channel_names)
        raise _misfit(group.name, f"the model has {theirs}, but the group has {ours}")
    pairs = zip(trained.symbols or (), live.vocabulary.symbols if live.vocabulary else (), strict=False)
    if group.sequencer.open_sequences and any(theirs != ours for theirs, ours in pairs):
        raise _misfit(group.name, "the model met the symbols in another order: refit one that `export` wrote")


def _described(channels: int, names: list[str] | None) -> str:
    return "symbols" if channels == SYMBOLS else f"the channels {','.join(names)}" if names else f"{channels} channels"


def _misfit(group: str, reason: str) -> StoredStateError:
    return StoredStateError(f"{MISFIT}: in the group {group!r}, {reason}")
