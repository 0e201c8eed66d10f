"""The operators between a table of raw records and a stream of results."""

from typing import Any

import pandas
from pyflink.common import Types
from pyflink.datastream import DataStream
from pyflink.table import DataTypes, StreamTableEnvironment, Table
from pyflink.table.expressions import col
from pyflink.table.udf import udf

from seqflock.operators import workarounds
from seqflock.operators.function import ClusterGroups
from seqflock.operators.plan import Plan
from seqflock.stream.batching import by_group, pack

BYTES = Types.PRIMITIVE_ARRAY(Types.BYTE())
BYTES_PER_ROW = 256


def cluster_records(tables: StreamTableEnvironment, records: Table, plan: Plan) -> DataStream:
    """`records` has the columns place, position, arrival and value. The results are Row(key, value), or lines."""
    blocks = tables.to_append_stream(_batched(_weighed(tables, records)), Types.ROW([Types.STRING(), BYTES]))
    function = ClusterGroups(plan.settings, plan.emit_every, plan.expire, plan.cache_mb, plan.as_text)
    output_type = Types.STRING() if plan.as_text else Types.ROW_NAMED(["key", "value"], [Types.STRING(), BYTES])
    results = workarounds.keyed_by_first_field(blocks).process(function, output_type)
    return results.uid("groups").name("seqflock").set_parallelism(plan.parallelism)


def batch_by_group(places: Any, positions: Any, values: Any) -> Any:
    """One row for each group's batch. A scalar function must return every row, so the rest are null."""
    real = places.notna()
    batches = by_group(zip(places[real].tolist(), positions[real].tolist(), values[real].tolist(), strict=True))
    nulls: list[Any] = [None] * (len(values) - len(batches))
    groups, packed = [group for group, _ in batches], [pack(records) for _, records in batches]
    return pandas.DataFrame({"key": groups + nulls, "batch": packed + nulls})


def _weighed(tables: StreamTableEnvironment, records: Table) -> Table:
    """Each record, and then empty rows in proportion to its size.

    PyFlink limits a batch in rows only, so a backlog of large records would fill the JVM's heap.
    """
    tables.create_temporary_view("records", records)
    padding = f"REPEAT(',', COALESCE(CHAR_LENGTH(CAST(`value` AS STRING)), 0) / {BYTES_PER_ROW})"
    return tables.sql_query(
        "SELECT CASE WHEN mark = 'x' THEN place END AS place, `position`,"
        " CASE WHEN mark = 'x' THEN `value` END AS `value`"
        f" FROM records CROSS JOIN UNNEST(SPLIT('x' || {padding}, ',')) AS marks(mark)"
    )


def _batched(records: Table) -> Table:
    pair = DataTypes.ROW([DataTypes.FIELD("key", DataTypes.STRING()), DataTypes.FIELD("batch", DataTypes.BYTES())])
    # Were it deterministic, the planner would call it again for each use of its result.
    batching = udf(batch_by_group, result_type=pair, func_type="pandas", deterministic=False)
    return (
        records.map(batching(col("place"), col("position"), col("value")))
        .alias("key", "batch")
        .where(col("key").is_not_null)
    )
