"""What callers pass as X, as named sequences."""

from collections.abc import Iterable, Mapping, Sequence
from typing import Any

import numpy as np

from seqflock.errors import UserError
from seqflock.formats.files.cells import NumberStyle, stated_missing
from seqflock.formats.files.items import Item
from seqflock.formats.files.usage import refuse_unused
from seqflock.sequences import as_sequence, as_symbols, is_symbols
from seqflock.settings import ReadOptions

FEWEST_SUSPECT_CHANNELS = 12


def is_table(value: Any) -> bool:
    """A pandas, polars or Arrow table. A pandas Series is one if its index has ids."""
    if isinstance(value, np.ndarray | list):
        return False
    is_frame = any(hasattr(type(value), mark) for mark in ("columns", "schema"))
    return is_frame or getattr(getattr(value, "index", None), "nlevels", 1) > 1


def read_collection(
    X: Any, options: ReadOptions, channels_first: bool, known: Sequence[str]
) -> tuple[bool, list[Item]]:
    """Whether the sequences have names of their own, and the sequences: (time, channel) numbers, or symbols."""
    if is_table(X):
        from seqflock.formats.files.tables import read_frame

        return True, _of_one_group([_shaped(item) for item in read_frame(X, options, known)], options)
    if isinstance(X, str | bytes) or not isinstance(X, Iterable):
        raise UserError(f"expected a list of sequences, one stacked array or a table, not {type(X).__name__}")
    entries = list(X.values() if isinstance(X, Mapping) else X)
    names = [str(name) for name in (X if isinstance(X, Mapping) else range(len(entries)))]
    if not entries:
        raise UserError("the collection holds no sequence")
    if all(isinstance(entry, Item) for entry in entries):
        if options.stated():
            raise UserError(f"`{next(iter(options.stated()))}` is for read_sequences, which made these sequences")
        if isinstance(X, Mapping):
            entries = [entry._replace(name=name) for name, entry in zip(names, entries, strict=True)]
        return True, [_shaped(entry) for entry in entries]
    if all(map(is_table, entries)) and not channels_first:
        items = _read_frames(names, entries, options, known)
        return isinstance(X, Mapping) or len(items) != len(entries), _of_one_group(items, options)
    refuse_unused(options, "arrays")
    items = [read_sequence(values, channels_first, name) for name, values in zip(names, entries, strict=True)]
    return isinstance(X, Mapping), [_without_codes(item, options) for item in items] if options.missing else items


def read_sequence(values: Any, channels_first: bool, name: str = "") -> Item:
    if isinstance(values, Item):
        return _shaped(values)
    if is_table(values) and not channels_first:  # One segment is too little to doubt its channels or values by.
        first, *others = _read_frames([name or "0"], [values], ReadOptions(missing="none"), None)
        if others:
            raise UserError(f"expected one sequence, but the table holds {len(others) + 1}: pass it to partial_fit")
        return first
    if is_symbols(values):
        return Item(name, as_symbols(values))
    return Item(name, as_sequence(np.transpose(values) if channels_first else values))


def in_order_of(item: Item, channels: list[str] | None) -> np.ndarray:
    """The item's values, with its channels matched to these by name. A lone channel has none to be mixed up with."""
    if not channels or not item.channels or item.channels == channels or len(channels) == len(item.channels) == 1:
        return item.values
    place = {name.lower(): at for at, name in enumerate(item.channels)} | {n: at for at, n in enumerate(item.channels)}
    columns = [place.get(name, place.get(name.lower(), -1)) for name in channels]
    if -1 in columns:
        raise UserError(
            f"the channel {channels[columns.index(-1)]!r} is absent: the model has {', '.join(channels)}, "
            f"and the input has {', '.join(item.channels)}"
        )
    return np.ascontiguousarray(item.values[:, columns])


def check_axes(arrays: Sequence[np.ndarray]) -> None:
    """aeon and sktime put channels before time, which would pass for a few steps of many channels."""
    steps, channels = arrays[0].shape
    same_steps = all(len(array) == steps for array in arrays)
    lengths_as_channels = any(array.shape[1] != channels for array in arrays) and channels > steps
    if same_steps and (lengths_as_channels or (channels >= FEWEST_SUSPECT_CHANNELS and channels > 2 * steps)):
        raise UserError(
            f"a sequence of shape {arrays[0].shape} would have {channels} channels but only {steps} steps: if its "
            "axes are (channel, time), as in aeon, set channels_first=True; if not, transpose it and set that"
        )


def _read_frames(names: list[str], frames: list[Any], options: ReadOptions, known: Sequence[str] | None) -> list[Item]:
    if (known is None or not options.stated()) and all(map(_is_plain_array, frames)):
        return [Item(name, as_sequence(frame)) for name, frame in zip(names, frames, strict=True)]
    from seqflock.formats.files.tables import read_frames

    return [_shaped(item) for item in read_frames(dict(zip(names, frames, strict=True)), options, known)]


def _is_plain_array(frame: Any) -> bool:
    """A pandas frame that was made from an array, and has no names."""
    return hasattr(frame, "iloc") and frame.ndim == 2 and list(frame.columns) == list(range(frame.shape[1]))


def _shaped(item: Item) -> Item:
    return item._replace(values=as_symbols(item.values) if is_symbols(item.values) else as_sequence(item.values))


def _without_codes(item: Item, options: ReadOptions) -> Item:
    if item.values.dtype == object:
        missing = stated_missing(options)
        return item._replace(
            values=np.array([None if str(one).lower() in missing else one for one in item.values], object)
        )
    return item._replace(values=NumberStyle.of([], "", options).without_codes(item.values))


def _of_one_group(items: list[Item], options: ReadOptions) -> list[Item]:
    groups = list(dict.fromkeys(item.group for item in items))
    if options.group_column and len(groups) > 1:
        raise UserError(
            f"`group_column` gives {len(groups)} groups, and a model is of one: fit a model to each group's rows, "
            "or add that column to `id_column` to cluster them together"
        )
    return items
