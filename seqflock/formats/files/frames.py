"""Tables with typed columns, all by way of Arrow: Parquet files, JSON arrays, and pandas, polars and Arrow frames."""

from collections.abc import Callable, Iterable, Iterator
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa

from seqflock.errors import UserError
from seqflock.formats.files.cells import text_of
from seqflock.formats.files.names import ROLE_NAMES
from seqflock.formats.files.opening import NoRows, bare, open_bytes
from seqflock.formats.files.table import HEAD_ROWS, Chunk, NumberedRow, Table

CHUNK_CELLS = 2**20


def frame_table(frame: Any, stem: str = "row") -> Table:
    roles: dict[str, list[int]] = {}
    if hasattr(frame, "iloc"):
        arrow, roles = _from_pandas(frame)
    elif hasattr(frame, "to_arrow") or hasattr(frame, "collect"):
        arrow = (frame.collect() if hasattr(frame, "collect") else frame).to_arrow()
    else:
        arrow = pa.Table.from_batches([frame]) if isinstance(frame, pa.RecordBatch) else pa.table(frame)
    table = _arrow_table(stem, lambda: arrow.to_batches(_chunk_rows(arrow.num_columns)))
    table.roles = roles
    return table


def parquet_table(path: Path) -> Table:
    from pyarrow import parquet

    def batches() -> Iterator[pa.RecordBatch]:
        try:
            with open_bytes(path) as file, parquet.ParquetFile(file) as reader:
                yield from reader.iter_batches(_chunk_rows(len(reader.schema)))
        except pa.ArrowException as error:
            raise UserError(f"not a Parquet file that can be read: {error}") from None

    return _arrow_table(bare(path).name, batches)


def json_table(records: list[Any], stem: str) -> Table:
    """Each object is a row, whose nested fields are named `a.b`. Arrays in place of objects are sequences."""
    if all(isinstance(record, list) for record in records):
        records = [{"values": record} for record in records]
    stray = next((number for number, record in enumerate(records, 1) if not isinstance(record, dict)), None)
    if stray:
        raise UserError(f"entry {stray} of the array is not an object")
    rows = [_flattened(record) for record in records]
    names = list(dict.fromkeys(name for row in rows for name in row))
    return frame_table(pa.table([_as_array([row.get(name) for row in rows]) for name in names], names), stem)


def _flattened(record: dict[str, Any]) -> dict[str, Any]:
    """A field whose own name has a dot wins over a path."""
    nested = {
        f"{name}.{inner}": value
        for name, fields in record.items()
        if isinstance(fields, dict)
        for inner, value in _flattened(fields).items()
    }
    return nested | {name: value for name, value in record.items() if not isinstance(value, dict)}


def _chunk_rows(width: int) -> int:
    return max(CHUNK_CELLS // max(width, 1), HEAD_ROWS)


def _from_pandas(frame: Any) -> tuple[pa.Table, dict[str, list[int]]]:
    """An index that is more than row numbers counts as columns. Several levels are ids and a time, as in sktime."""
    frame = frame.to_frame("value" if frame.name is None else frame.name) if frame.ndim == 1 else frame
    levels = [frame.index.get_level_values(at) for at in range(frame.index.nlevels)]
    if len(levels) == 1 and not levels[0].name and levels[0].dtype.kind not in "MmO":
        levels = []
    levels = [level for level in levels if level.name is None or level.name not in list(frame.columns)]
    arrays = [_as_array(column) for column in [*levels, *(frame.iloc[:, at] for at in range(frame.shape[1]))]]
    if len(levels) == 1:
        names = [
            levels[0].name
            or ("id" if levels[0].dtype.kind == "O" and not pa.types.is_temporal(arrays[0].type) else "time")
        ]
    else:
        names = [level.name or f"level_{at}" for at, level in enumerate(levels)]
    names += ["/".join(map(str, name)) if isinstance(name, tuple) else name for name in frame.columns]
    table = pa.table(arrays, list(map(str, names)))
    return table, _index_roles(table, len(levels)) if len(levels) > 1 else {}


def _index_roles(table: pa.Table, levels: int) -> dict[str, list[int]]:
    """The time is the level that looks like it, or else the last. The others, but for a label, are the id."""

    def named(role: str, columns: range) -> list[int]:
        return [at for at in columns if ROLE_NAMES[role].fullmatch(table.column_names[at].lower())]

    types = table.schema.types
    index = range(levels)
    time = [at for at in index if pa.types.is_temporal(types[at])] or named("time", index)
    last_counts = pa.types.is_integer(types[levels - 1]) or pa.types.is_floating(types[levels - 1])
    if not time and last_counts and levels - 1 not in named("id", index) + named("label", index):
        time = [] if named("time", range(levels, len(types))) else [levels - 1]
    time = [] if any(map(_is_list, types)) else time[-1:]
    return {"time": time, "id": [at for at in index if at not in time + named("label", index)]}


def _as_array(cells: Any) -> pa.Array:
    """A column that mixes types becomes text, which is read as a file's would be."""
    if str(getattr(cells, "dtype", "")).startswith("period"):
        cells = cells.array.to_timestamp()
    if getattr(cells, "dtype", object) == np.dtype(object):
        cells = [_as_list(cell) for cell in cells] if hasattr(next(iter(cells), None), "__array__") else cells
    try:
        return pa.array(cells, from_pandas=True)
    except (pa.ArrowException, OverflowError, TypeError):
        return pa.array([None if cell is None or cell != cell else str(cell) for cell in cells], pa.string())


def _as_list(cell: Any) -> Any:
    return np.asarray(cell).tolist() if hasattr(cell, "__array__") else cell


def _arrow_table(stem: str, batches: Callable[[], Iterable[pa.RecordBatch]]) -> Table:
    first = pa.Table.from_batches(_first_batches(batches())).slice(0, HEAD_ROWS).combine_chunks().to_batches()[0]
    names, columns = _plain_columns(first)
    lists = [at for at, column in enumerate(columns) if _is_list(column.type)]
    texts = [[""] * len(first) if at in lists else map(text_of, _cells(column)) for at, column in enumerate(columns)]

    def chunks() -> Iterator[Chunk]:
        done = 0
        for batch in filter(len, batches()):
            yield Chunk(np.arange(done, done + len(batch)) + 1, _plain_columns(batch)[1])
            done += len(batch)

    def rows() -> Iterator[NumberedRow]:
        for positions, columns in chunks():
            yield from zip(positions.tolist(), zip(*map(_cells, columns), strict=True), strict=True)

    return Table(stem, names, [list(row) for row in zip(*texts, strict=True)], rows, chunks, lists=lists)


def _first_batches(batches: Iterable[pa.RecordBatch]) -> list[pa.RecordBatch]:
    first = []
    count = 0
    for batch in batches:
        first.append(batch)
        count += len(batch)
        if count >= HEAD_ROWS:
            break
    if not count:
        raise NoRows("the table has no rows")
    return first


def _plain_columns(batch: pa.RecordBatch) -> tuple[list[str], list[pa.Array]]:
    """Structs are spread out, categories spelt out, and spans of time given in seconds."""
    if any(pa.types.is_struct(column.type) for column in batch.columns):
        return _plain_columns(pa.Table.from_batches([batch]).flatten().to_batches()[0])
    columns = []
    for column in batch.columns:
        if pa.types.is_dictionary(column.type):
            column = column.dictionary_decode()
        if pa.types.is_time(column.type):
            column = column.cast(pa.time64("ns")).view(pa.duration("ns"))
        if pa.types.is_duration(column.type):
            column = pa.array(column.to_numpy(zero_copy_only=False) / np.timedelta64(1, "s"))
        if pa.types.is_string_view(column.type):  # Older versions of Arrow cannot cast these.
            column = pa.array(column.to_pylist(), pa.string())
        columns.append(column)
    return batch.schema.names, columns


def _is_list(kind: pa.DataType) -> bool:
    return pa.types.is_list(kind) or pa.types.is_large_list(kind) or pa.types.is_fixed_size_list(kind)


def _cells(column: pa.Array) -> list[Any]:
    if pa.types.is_floating(column.type) or (pa.types.is_integer(column.type) and not column.null_count):
        return column.to_numpy(zero_copy_only=False).tolist()
    if _is_list(column.type) and pa.types.is_floating(column.type.value_type):
        return list(column.to_numpy(zero_copy_only=False))
    if pa.types.is_timestamp(column.type):
        return [cell and str(cell).removesuffix(" 00:00:00") for cell in column.to_pylist()]
    return column.to_pylist()
