"""The Flink graph: source, batching, one keyed function, sink."""

from pathlib import Path
from typing import Any, NamedTuple

import pandas
from pyflink.common import Encoder, Types
from pyflink.datastream import DataStream, StreamExecutionEnvironment
from pyflink.datastream.connectors.file_system import FileSink, RollingPolicy
from pyflink.table import DataTypes, Schema, StreamTableEnvironment, Table, TableDescriptor
from pyflink.table.expressions import col, concat, lit
from pyflink.table.udf import udf

from seqflock.jobs import workarounds
from seqflock.jobs.kafka import Kafka
from seqflock.operators.batching import by_group, pack
from seqflock.operators.function import ClusterGroups

BYTES = Types.PRIMITIVE_ARRAY(Types.BYTE())
BYTES_PER_ROW = 256


class KafkaSource(NamedTuple):
    kafka: Kafka
    group: str  # Holds the offsets to start from.
    bounded: bool


class KafkaSink(NamedTuple):
    kafka: Kafka
    transaction_prefix: str
    timeout_ms: int


def build(
    environment: StreamExecutionEnvironment,
    source: KafkaSource | Path,
    function: ClusterGroups,
    parallelism: int,
    sink: KafkaSink | Path,
    sink_uid: str,
) -> None:
    """A path is a folder of spooled records, or one for the parts of the output."""
    # One reader keeps a file's order.
    environment.set_parallelism(parallelism if isinstance(source, KafkaSource) else 1)
    tables = StreamTableEnvironment.create(environment)
    records = _kafka_records(tables, source) if isinstance(source, KafkaSource) else _spooled_records(tables, source)
    batches = workarounds.keyed_by_first_field(
        tables.to_append_stream(_batched(_weighed(tables, records)), Types.ROW([Types.STRING(), BYTES]))
    )
    output_type = (
        Types.ROW_NAMED(["key", "value"], [Types.STRING(), BYTES]) if isinstance(sink, KafkaSink) else Types.STRING()
    )
    results = batches.process(function, output_type).uid("groups").name("seqflock").set_parallelism(parallelism)
    if isinstance(sink, KafkaSink):
        _write_to_kafka(tables, results, sink)
    else:
        files = FileSink.for_row_format(f"file://{sink}", Encoder.simple_string_encoder())
        results.sink_to(
            files.with_rolling_policy(RollingPolicy.on_checkpoint_rolling_policy()).build()
        ).set_parallelism(1)
    workarounds.name_table_operators(environment, "source", sink_uid)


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


def _descriptor(kafka: Kafka, schema: Any, options: dict[str, str]) -> TableDescriptor:
    """Options are passed as values, never as SQL text."""
    properties = {"bootstrap.servers": kafka.topic.servers, **kafka.security.for_java()}
    options = options | {"topic": kafka.topic.name, "value.format": "raw"}
    builder = TableDescriptor.for_connector("kafka").schema(schema.build())
    for name, value in (options | {f"properties.{name}": value for name, value in properties.items()}).items():
        builder.option(name, value)
    return builder.build()


def _kafka_records(tables: StreamTableEnvironment, source: KafkaSource) -> Table:
    schema = Schema.new_builder().column("value", DataTypes.BYTES())
    schema.column_by_metadata("partition", DataTypes.INT(), is_virtual=True)
    schema.column_by_metadata("position", DataTypes.BIGINT(), "offset", is_virtual=True)
    options = {
        # The only start mode in which offsets that have expired are an error, instead of being skipped.
        "scan.startup.mode": "group-offsets",
        "properties.auto.offset.reset": "none",
        "properties.group.id": source.group,
        "properties.isolation.level": "read_committed",
        "scan.bounded.mode": "latest-offset" if source.bounded else "unbounded",
        "scan.topic-partition-discovery.interval": "30 s",
    }
    place = concat(lit(f"{source.kafka.topic.name}/"), col("partition").cast(DataTypes.STRING()), lit("/"))
    table = tables.from_descriptor(_descriptor(source.kafka, schema, options))
    return table.select(place.alias("place"), col("position"), col("value"))


def _spooled_records(tables: StreamTableEnvironment, folder: Path) -> Table:
    schema = Schema.new_builder().column("place", DataTypes.STRING()).column("position", DataTypes.BIGINT())
    descriptor = TableDescriptor.for_connector("filesystem").schema(schema.column("value", DataTypes.BYTES()).build())
    return tables.from_descriptor(descriptor.option("path", f"file://{folder}").format("json").build())


def _write_to_kafka(tables: StreamTableEnvironment, results: DataStream, sink: KafkaSink) -> None:
    schema = Schema.new_builder().column("key", DataTypes.STRING()).column("value", DataTypes.BYTES())
    options = {
        "key.format": "raw",
        "key.fields": "key",
        "value.fields-include": "EXCEPT_KEY",
        "sink.delivery-guarantee": "exactly-once",
        "sink.transactional-id-prefix": sink.transaction_prefix,
        "sink.parallelism": "1",  # One transaction a checkpoint: its output is committed whole or not at all.
        "properties.transaction.timeout.ms": str(sink.timeout_ms),
        "properties.batch.size": "262144",
    }
    statements = tables.create_statement_set()
    statements.add_insert(_descriptor(sink.kafka, schema, options), tables.from_data_stream(results))
    statements.attach_as_datastream()
