"""The recipe's Flink SQL, and the report, on a topic of flat results."""

import subprocess
import sys

from seqflock.kafka.jars import jars
from seqflock.kafka.places import Topic
from seqflock.kafka.security import Security
from seqflock.producers.replay import send
from seqflock.settings import Settings
from seqflock.stream.results import encode, formatted
from tests.pages import blocks
from tests.support import ROOT, seqflock
from tests.viewing import change, day

RUN_SQL = """
import sys
from pyflink.table import EnvironmentSettings, TableEnvironment
from seqflock.jobs.cluster import EMBEDDED

tables = TableEnvironment.create(EnvironmentSettings.in_streaming_mode())
for name, value in (EMBEDDED | {"pipeline.jars": sys.argv[1], "parallelism.default": "1"}).items():
    tables.get_config().set(name, value)
create, select, _ = sys.stdin.read().split(";")
tables.execute_sql(create)
print([tuple(row) for row in tables.execute_sql(select).collect()])
"""


def test_flat_results_on_a_topic_load_into_flink_sql_and_the_report(kafka, tmp_path):
    results = [day("pump-1", 1, label=3), day("pump-1", 2), change("pump-1", 0, None)]
    flat = formatted(results, Settings.from_flat({"n_clusters": 2, "output_format": "flat"}))
    topic = Topic(kafka, "fleet")
    send([("", at, encode(row)) for at, row in enumerate(flat)], topic, Security())

    (sql,) = blocks(ROOT / "docs/recipes.md", "sql")
    bounded = sql.replace("localhost:9092'", f"{kafka}', 'scan.bounded.mode' = 'latest-offset'")
    connector = ";".join(jar.as_uri() for jar in jars("connector"))
    command = [sys.executable, "-c", RUN_SQL, connector]
    done = subprocess.run(command, input=bounded, capture_output=True, text=True, timeout=240)
    assert "[('pump-1', '2026-03-05T08:30:00+01:00', 0, None)]" in done.stdout, done.stderr

    seqflock("report", topic, "--out", tmp_path / "report.html")
    assert "pump-1 fits no cluster" in (tmp_path / "report.html").read_text()
