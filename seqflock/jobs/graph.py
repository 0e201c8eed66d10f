"""The Flink graph: source, seqflock's operators and sink, and the settings of Flink that they need."""

import sys
from pathlib import Path
from typing import Any

from pyflink.common import Encoder
from pyflink.datastream import DataStream, StreamExecutionEnvironment
from pyflink.datastream.connectors.file_system import FileSink, RollingPolicy
from pyflink.table import DataTypes, Schema, StreamTableEnvironment, Table, TableDescriptor
from pyflink.table.expressions import col, concat, lit

from seqflock.jobs import workarounds
from seqflock.jobs.folder import StateFolder
from seqflock.jobs.manifest import Manifest
from seqflock.jobs.options import MAX_PARALLELISM, RETAINED_CHECKPOINTS
from seqflock.jobs.points import RestorePoint
from seqflock.jobs.spec import JobSpec
from seqflock.kafka import transactions
from seqflock.kafka.client import Kafka
from seqflock.operators.pipeline import cluster_records
from seqflock.operators.plan import Plan
from seqflock.settings import Settings
from seqflock.state.bucketing import BUCKETS

BATCH_ROWS = 25_000  # For one call of the decoder.
BUNDLE_BATCHES = 4  # Flink reads on while a batch is decoded, but waits for all of them at a bundle's end.


def build(
    environment: StreamExecutionEnvironment, spec: JobSpec, plan: Plan, manifest: Manifest, folder: StateFolder
) -> None:
    """Add the whole job to an environment that has `job_settings`. Files pass through the state folder."""
    environment.set_parallelism(plan.parallelism if spec.topics else 1)  # One reader keeps a file's order.
    tables = StreamTableEnvironment.create(environment)
    records = _kafka_records(tables, spec, manifest) if spec.topics else _spooled_records(tables, folder.input)
    results = cluster_records(tables, records, plan)
    if sink := spec.output_topic:
        _write_to_kafka(tables, results, sink, manifest.transaction_prefix)
    else:
        files = FileSink.for_row_format(f"file://{folder.output}", Encoder.simple_string_encoder())
        files.with_rolling_policy(RollingPolicy.on_checkpoint_rolling_policy())
        results.sink_to(files.build()).set_parallelism(1)
    workarounds.name_table_operators(environment, "source", f"sink-{manifest.sink_generation}")


def job_settings(spec: JobSpec, manifest: Manifest, folder: StateFolder, point: RestorePoint | None) -> dict[str, str]:
    settings = state_settings(spec.settings, spec.options.python) | {
        "execution.checkpointing.incremental": "true",
        "execution.checkpointing.interval": f"{round(1000 * spec.options.checkpoint_every)} ms",
        "execution.checkpointing.dir": folder.storage.uri(folder.checkpoints),
        "execution.checkpointing.num-retained": str(RETAINED_CHECKPOINTS),
        "execution.checkpointing.externalized-checkpoint-retention": "RETAIN_ON_CANCELLATION",
        "execution.checkpointing.data-inline-threshold": "20 kb",  # These two keep the sink's state readable.
        "execution.checkpointing.snapshot-compression": "false",
        "execution.buffer-timeout.interval": "20 ms",
        "pipeline.object-reuse": "true",  # Or each step of SQL copies each record.
    }
    if point:
        new_sink = spec.output_topic and point.sink_state(manifest.id).generation != manifest.sink_generation
        settings |= restore_settings(point.uri, ignore_unclaimed=bool(new_sink or manifest.upgrade))
    return settings


def state_settings(settings: Settings, python: str | None = None) -> dict[str, str]:
    """For any job that opens a job's state, be it that job or a helper."""
    return _batch_settings(settings) | {
        "pipeline.max-parallelism": str(MAX_PARALLELISM),
        "state.backend.type": "rocksdb",
        # Snapshots are compressed already, and the log is soon deleted.
        "state.backend.rocksdb.compression.per.level": "NO_COMPRESSION",
        "python.executable": python or sys.executable,
    }


def _batch_settings(settings: Settings) -> dict[str, str]:
    """A checkpoint waits for a batch, whose work grows with windows that overlap or are very short."""
    window = settings.stream.window
    shortness = min(window / 100, 1) if window and isinstance(window, int) else 1
    rows = max(round(BATCH_ROWS * (1 - settings.stream.overlap) * shortness), 1)
    return {
        "python.fn-execution.bundle.size": str(BUNDLE_BATCHES * rows),
        "python.fn-execution.bundle.time": "1000",
        "python.fn-execution.arrow.batch.size": str(rows),
        "python.state.cache-size": str(2 * BUCKETS),  # So that each bucket's changes are sent once in a bundle.
        "python.fn-execution.memory.managed": "false",
    }


def restore_settings(uri: str, ignore_unclaimed: bool) -> dict[str, str]:
    return {
        "execution.state-recovery.path": uri,
        "execution.state-recovery.ignore-unclaimed-state": str(ignore_unclaimed).lower(),
    }


def _descriptor(kafka: Kafka, schema: Any, options: dict[str, str], properties: dict[str, str]) -> TableDescriptor:
    """Options are passed as values, never as SQL text. The user's properties win over the given ones."""
    properties = properties | kafka.security.for_java() | {"bootstrap.servers": kafka.topic.servers}
    builder = TableDescriptor.for_connector("kafka").schema(schema.build()).option("value.format", "raw")
    for name, value in (options | {f"properties.{name}": value for name, value in properties.items()}).items():
        builder.option(name, value)
    return builder.build()


def _kafka_records(tables: StreamTableEnvironment, spec: JobSpec, manifest: Manifest) -> Table:
    schema = Schema.new_builder().column("value", DataTypes.BYTES())
    schema.column_by_metadata("topic", DataTypes.STRING(), is_virtual=True)
    schema.column_by_metadata("partition", DataTypes.INT(), is_virtual=True)
    schema.column_by_metadata("position", DataTypes.BIGINT(), "offset", is_virtual=True)
    schema.column_by_metadata("arrival", DataTypes.TIMESTAMP_LTZ(3), "timestamp", is_virtual=True)
    options = {
        "topic": ";".join(kafka.topic.name for kafka in spec.topics),
        # The only start mode in which offsets that have expired are an error, instead of being skipped.
        "scan.startup.mode": "group-offsets",
        "scan.bounded.mode": "latest-offset" if manifest.bounded else "unbounded",
        "scan.topic-partition-discovery.interval": "30 s",
    }
    group = spec.consumer_group(manifest)
    properties = {"auto.offset.reset": "none", "group.id": group, "isolation.level": "read_committed"}
    if "client.id" in spec.security.others:  # The source names its clients itself.
        properties["client.id.prefix"] = spec.security.others["client.id"]
    place = concat(col("topic"), lit("/"), col("partition").cast(DataTypes.STRING()), lit("/"))
    table = tables.from_descriptor(_descriptor(spec.topics[0], schema, options, properties))
    return table.select(place.alias("place"), col("position"), col("arrival"), col("value"))


def _spooled_records(tables: StreamTableEnvironment, folder: Path) -> Table:
    schema = Schema.new_builder().column("place", DataTypes.STRING()).column("position", DataTypes.BIGINT())
    descriptor = TableDescriptor.for_connector("filesystem").schema(schema.column("value", DataTypes.BYTES()).build())
    return tables.from_descriptor(descriptor.option("path", f"file://{folder}").format("json").build())


def _write_to_kafka(tables: StreamTableEnvironment, results: DataStream, sink: Kafka, prefix: str) -> None:
    schema = Schema.new_builder().column("key", DataTypes.STRING()).column("value", DataTypes.BYTES())
    options = {
        "topic": sink.topic.name,
        "key.format": "raw",
        "key.fields": "key",
        "value.fields-include": "EXCEPT_KEY",
        "sink.delivery-guarantee": "exactly-once",
        "sink.transactional-id-prefix": prefix,
        "sink.transaction-naming-strategy": "POOLING",  # Or each checkpoint leaves an id in the broker's memory.
        "sink.parallelism": "1",  # One transaction a checkpoint: its output is committed whole or not at all.
    }
    properties = {"transaction.timeout.ms": str(transactions.timeout_ms(sink)), "batch.size": "262144"}
    statements = tables.create_statement_set()
    statements.add_insert(_descriptor(sink, schema, options, properties), tables.from_data_stream(results))
    statements.attach_as_datastream()
