"""Sequences from the formats of time-series archives: .ts, ARFF and .npy."""

import re
from collections.abc import Iterator
from pathlib import Path

import numpy as np

from seqflock.errors import UserError
from seqflock.formats.files.cells import as_label, numbers
from seqflock.formats.files.items import Item, trimmed
from seqflock.settings import ReadOptions

_STAMPED_VALUE = re.compile(r"\([^()]*,([^(),]*)\)")


def read_ts(path: Path, options: ReadOptions) -> Iterator[Item]:
    """The rows decide lengths and channels, whatever the header claims."""
    header: dict[str, bool] = {}
    index = 0
    with path.open(encoding="utf-8-sig") as file:
        for number, line in enumerate(map(str.strip, file), 1):
            if not line or line[0] in "#%":
                continue
            if line[0] == "@":
                tag, *rest = line.lower().split()
                header[tag] = rest[:1] == ["true"]
                continue
            try:
                if "@data" not in header:
                    raise UserError("a .ts file has only comments and @ lines before @data")
                parts = (_STAMPED_VALUE.sub(r"\1", line) if header.get("@timestamps") else line).split(":")
                label = parts.pop().strip() if header.get("@classlabel") or header.get("@targetlabel") else None
                if not parts:
                    raise UserError("the header promises a label after a colon, and the row has none")
                channels = [numbers(part.split(",")) for part in parts]
                values = np.full((max(map(len, channels)), len(channels)), np.nan)
                for at, channel in enumerate(channels):
                    values[: len(channel), at] = channel
                yield Item(f"{path.stem}-{index}", trimmed(values), label)
            except UserError as error:
                raise UserError(f"line {number}: {error}") from None
            index += 1


def read_arff(path: Path, options: ReadOptions) -> Iterator[Item]:
    """Numeric attributes are time steps, a relational one holds channels, and a nominal one is the label."""
    from scipy.io import arff

    with path.open(encoding="utf-8-sig") as file:
        try:
            rows, meta = arff.loadarff(file)
        except UnicodeDecodeError:
            raise
        except (arff.ArffError, ValueError, NotImplementedError, IndexError, StopIteration) as error:
            raise UserError(f"not an ARFF file of numeric or relational attributes: {error}") from None
    kinds = dict(zip(meta.names(), meta.types(), strict=True))
    label = options.label_column or next((name for name in reversed(kinds) if kinds[name] == "nominal"), None)
    label = label or next((name for name in kinds if name.lower() in ("target", "class", "label")), None)
    steps = [name for name in kinds if kinds[name] == "numeric" and name != label]
    relation = next((name for name in kinds if kinds[name] == "relational"), None)
    for index, row in enumerate(rows):
        values = np.array(row[relation].tolist()).T if relation else np.array([row[name] for name in steps])
        cell = row[label] if label in kinds else None
        yield Item(
            f"{path.stem}-{index}", trimmed(values), as_label(cell.decode() if isinstance(cell, bytes) else cell)
        )


def read_npy(path: Path, options: ReadOptions) -> Iterator[Item]:
    """(case, time) or (case, time, channel); with a long layout, one recording of (time, channel)."""
    try:
        array = np.load(path, mmap_mode="r")
    except (ValueError, EOFError):
        raise UserError(
            "not a .npy array of numbers; pad unequal lengths with NaN, since pickles are not read"
        ) from None
    if array.dtype.kind not in "fiub" or not 1 <= array.ndim <= 3:
        raise UserError(f"expected numbers on 1 to 3 axes, not {array.dtype} of shape {array.shape}")
    if array.ndim == 1 or (array.ndim == 2 and options.layout == "long"):
        array = array[None]
    if array.ndim == 3 and options.axes == "auto" and array.shape[2] > array.shape[1]:
        raise UserError(f"shape {array.shape} has more channels than steps: set --axes channels-first or channels-last")
    for index, values in enumerate(array):
        ordered = values.T if options.axes == "channels-first" else values
        yield Item(f"{path.stem}-{index}", trimmed(np.array(ordered, np.float64)))
