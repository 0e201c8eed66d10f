"""Sequences from the formats of time-series archives: .ts, ARFF and .npy."""

import io
import re
from collections.abc import Iterator
from pathlib import Path

import numpy as np

from seqflock.errors import UserError, keywords
from seqflock.formats.files.cells import NumberStyle, as_label
from seqflock.formats.files.items import Item, trimmed
from seqflock.formats.files.opening import bare, format_of, is_compressed, open_bytes, open_text
from seqflock.formats.files.usage import refuse_unused
from seqflock.settings import ReadOptions

Labelled = tuple[np.ndarray, str | None]

_STAMPED_VALUE = re.compile(r"\([^()]*,([^(),]*)\)")


def read_archive(path: Path, options: ReadOptions) -> Iterator[Item]:
    refuse_unused(options, path)
    reader = {"ts": _read_ts, "arff": _read_arff, "npy": _read_npy}[format_of(path)]
    for index, (values, label) in enumerate(reader(path, options, NumberStyle.of([], "", options))):
        yield Item(f"{bare(path).name}-{index}", values, label)


def _read_ts(path: Path, options: ReadOptions, style: NumberStyle) -> Iterator[Labelled]:
    """The rows decide lengths and channels, whatever the header claims."""
    header: dict[str, bool] = {}
    with open_text(path, options) as file:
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
                channels = [style.numbers(part.split(",")) for part in parts]
                values = np.full((max(map(len, channels)), len(channels)), np.nan)
                for at, channel in enumerate(channels):
                    values[: len(channel), at] = channel
                yield trimmed(values), label
            except UserError as error:
                raise UserError(f"line {number}: {error}") from None


def _read_arff(path: Path, options: ReadOptions, style: NumberStyle) -> Iterator[Labelled]:
    """Numeric attributes are time steps, a relational one holds channels, and a nominal one is the label."""
    from scipy.io import arff

    with open_text(path, options) as file:
        try:
            rows, meta = arff.loadarff(io.StringIO(file.read(), newline=None))
        except UnicodeDecodeError:
            raise
        except (arff.ArffError, ValueError, NotImplementedError, IndexError, StopIteration) as error:
            raise UserError(f"not an ARFF file of numeric or relational attributes: {error}") from None
    kinds = dict(zip(meta.names(), meta.types(), strict=True))
    label = options.label_column or next((name for name in reversed(kinds) if kinds[name] == "nominal"), None)
    label = label or next((name for name in kinds if name.lower() in ("target", "class", "label")), None)
    steps = [name for name in kinds if kinds[name] == "numeric" and name != label]
    relation = next((name for name in kinds if kinds[name] == "relational"), None)
    if options.label_column and options.label_column not in (*kinds, "none"):
        raise UserError(f"there is no attribute {options.label_column!r}")
    for row in rows:
        values = np.array(row[relation].tolist()).T if relation else np.array([row[name] for name in steps])
        cell = row[label] if label in kinds else None
        yield trimmed(style.without_codes(values)), as_label(cell.decode() if isinstance(cell, bytes) else cell)


def _read_npy(path: Path, options: ReadOptions, style: NumberStyle) -> Iterator[Labelled]:
    """(case, time) or (case, time, channel); with a long layout, one recording of (time, channel)."""
    try:
        with open_bytes(path) as file:
            array = np.load(io.BytesIO(file.read())) if is_compressed(path) else np.load(path, mmap_mode="r")
    except (ValueError, EOFError):
        raise UserError(
            "not a .npy array of numbers; pad unequal lengths with NaN, since pickles are not read"
        ) from None
    if array.dtype.kind not in "fiub" or not 1 <= array.ndim <= 3:
        raise UserError(f"expected numbers on 1 to 3 axes, not {array.dtype} of shape {array.shape}")
    if array.ndim == 2 and options.layout == "columns":
        array = array.T
    if array.ndim == 1 or (array.ndim == 2 and options.layout == "long"):
        array = array[None]
    if array.ndim == 3 and options.axes == "auto" and array.shape[2] > array.shape[1]:
        raise UserError(
            f"shape {array.shape} has more channels than steps: set {keywords(axes='channels-first')} or channels-last"
        )
    for values in array:
        ordered = values.T if options.axes == "channels-first" else values
        yield trimmed(style.without_codes(np.array(ordered, np.float64))), None
