"""The Flink graph: source, batching, one keyed function, sink."""

from pathlib import Path
from typing import Any, NamedTuple

from pyflink.common import Encoder
from pyflink.datastream import DataStream, StreamExecutionEnvironment
from pyflink.datastream.connectors.file_system import FileSink, RollingPolicy
from pyflink.table import DataTypes, Schema, StreamTableEnvironment, Table, TableDescriptor
from pyflink.table.expressions import col, concat, lit

from seqflock.jobs import workarounds
from seqflock.kafka.client import Kafka
from seqflock.operators.pipeline import cluster_records
from seqflock.operators.plan import Plan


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
    plan: Plan,
    sink: KafkaSink | Path,
    sink_uid: str,
) -> None:
    """A path is a folder of spooled records, or one for the parts of the output."""
    # One reader keeps a file's order.
    environment.set_parallelism(plan.parallelism if isinstance(source, KafkaSource) else 1)
    tables = StreamTableEnvironment.create(environment)
    records = _kafka_records(tables, source) if isinstance(source, KafkaSource) else _spooled_records(tables, source)
    results = cluster_records(tables, records, plan)
    if isinstance(sink, KafkaSink):
        _write_to_kafka(tables, results, sink)
    else:
        files = FileSink.for_row_format(f"file://{sink}", Encoder.simple_string_encoder())
        results.sink_to(
            files.with_rolling_policy(RollingPolicy.on_checkpoint_rolling_policy()).build()
        ).set_parallelism(1)
    workarounds.name_table_operators(environment, "source", sink_uid)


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
    schema.column_by_metadata("arrival", DataTypes.TIMESTAMP_LTZ(3), "timestamp", is_virtual=True)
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
    return table.select(place.alias("place"), col("position"), col("arrival"), col("value"))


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
