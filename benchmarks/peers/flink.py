"""Flink jobs with our cluster, connector and settings: python -m benchmarks.peers.flink KIND SERVERS IN OUT STATE.

`idle` is a keyed Python function that only counts. `sql COLUMNS` parses the JSON and has no Python, so it is the limit.
"""

import signal
import sys
from pathlib import Path

from pyflink.common import Row, Types
from pyflink.datastream import KeyedProcessFunction
from pyflink.table import StreamTableEnvironment

from benchmarks.jobs.running import COMMIT_SECONDS
from seqflock.jobs import workarounds
from seqflock.jobs.cluster import EMBEDDED
from seqflock.jobs.graph import state_settings
from seqflock.kafka.jars import jars
from seqflock.operators.workarounds import keyed_by_first_field
from seqflock.settings import Settings

BYTES = Types.PRIMITIVE_ARRAY(Types.BYTE())


class Idle(KeyedProcessFunction):
    def __init__(self):
        self.total = 0

    def process_element(self, value, ctx):
        if ctx.get_current_key() == "marker":
            return [Row(f'{{"marker": {self.total}}}')]
        self.total += 1
        return ()


def declare_topic(tables, name, columns, options):
    listed = ", ".join(f"'{key}' = '{value}'" for key, value in ({"connector": "kafka"} | options).items())
    tables.execute_sql(f"CREATE TABLE {name} ({columns}) WITH ({listed})")


def build(environment, kind, servers, source, sink, columns):
    tables = StreamTableEnvironment.create(environment)
    reading = {
        "topic": source,
        "properties.bootstrap.servers": servers,
        "properties.group.id": source,
        "properties.isolation.level": "read_committed",
        "scan.startup.mode": "earliest-offset",
        "key.format": "raw",
        "key.fields": "record_key",
        "value.fields-include": "EXCEPT_KEY",
        "value.format": "json" if kind == "sql" else "raw",
    }
    writing = {
        "topic": sink,
        "properties.bootstrap.servers": servers,
        "properties.transaction.timeout.ms": "900000",
        "sink.delivery-guarantee": "exactly-once",
        "sink.transactional-id-prefix": sink,
        "sink.transaction-naming-strategy": "POOLING",
        "value.format": "raw",
    }
    declare_topic(tables, "records", f"record_key STRING, {columns}", reading)
    declare_topic(tables, "results", "answer STRING", writing)
    if kind == "sql":  # Testing each field makes Flink parse each.
        incomplete = " OR ".join(f"{column.split()[0]} IS NULL" for column in columns.split(", "))
        results = tables.sql_query(f"""SELECT '"' || record_key || '"' FROM records WHERE {incomplete}""")
    else:
        pairs = tables.to_append_stream(tables.from_path("records"), Types.ROW([Types.STRING(), BYTES]))
        results = tables.from_data_stream(
            keyed_by_first_field(pairs, Types.STRING()).process(Idle(), Types.ROW([Types.STRING()]))
        )
    statements = tables.create_statement_set()
    statements.add_insert("results", results)
    statements.attach_as_datastream()


def main(kind, servers, source, sink, state, columns="record BYTES"):
    folder = Path(state)
    folder.mkdir()
    with workarounds.flink_jvm(folder, folder / "flink.log"):
        settings = state_settings(Settings.from_flat({"n_clusters": 2})) | {
            "execution.target": "remote",
            "rest.address": "127.0.0.1",
            "rest.port": str(workarounds.start_embedded_cluster(EMBEDDED, 1)),
            "parallelism.default": "1",
            "execution.checkpointing.incremental": "true",
            "execution.checkpointing.interval": f"{round(1000 * COMMIT_SECONDS)} ms",
            "execution.checkpointing.dir": (folder / "checkpoints").as_uri(),
            "execution.buffer-timeout.interval": "20 ms",
        }
        environment = workarounds.remote_environment(settings)
        environment.add_jars(*(jar.as_uri() for jar in jars("connector")))
        build(environment, kind, servers, source, sink, columns)
        workarounds.submit(environment)
        signal.pause()


if __name__ == "__main__":
    main(*sys.argv[1:])
