import os
import subprocess
import sys

import pytest
import requests

from seqflock.kafka.broker import local_broker
from seqflock.kafka.jars import jars
from seqflock.kafka.java import free_port
from seqflock.kafka.places import Topic
from tests.integration.harness import produce
from tests.support import segments


def test_prometheus_can_scrape_the_jobs_metrics(request, start, tmp_path):
    # Flink's reporter listens on every interface, so the test runs where loopback is the only one.
    if "SEQFLOCK_TEST_ISOLATED" not in os.environ:
        isolated = ["unshare", "--user", "--map-root-user", "--net", "sh", "-c", 'ip link set lo up && exec "$@"', "-"]
        if subprocess.run(["env", *isolated, "true"], capture_output=True).returncode:
            pytest.skip("needs a network namespace: Linux, with unshare and ip")
        jars("broker"), jars("connector")  # Nothing can be fetched in there.
        command = [*isolated, sys.executable, "-m", "pytest", "-q", "-p", "no:cacheprovider", request.node.nodeid]
        done = subprocess.run(command, env=os.environ | {"SEQFLOCK_TEST_ISOLATED": "1"}, capture_output=True, text=True)
        assert "1 passed" in done.stdout, done.stdout
        return

    with local_broker() as broker:
        source, port = Topic(broker.address, "in"), free_port()
        stream = segments("shapes", 2, 60, 50, "hands")
        produce(source, [*stream[:-1], stream[0], b"{"])
        reporter = "metrics.reporter.prom.factory.class=org.apache.flink.metrics.prometheus.PrometheusReporterFactory"
        flink = "--flink", reporter, "--flink", f"metrics.reporter.prom.port={port}"
        places = "--input", source, "--output", tmp_path / "out.jsonl", "--state", tmp_path / "state"
        job = start("run", *places, "-k", 2, "--emit-every", 0.5, *flink)
        job.until(lambda: "Started" in job.output)

        def scraped():
            lines = requests.get(f"http://127.0.0.1:{port}/metrics", timeout=5).text.splitlines()
            ours = [
                line.split("_seqflock_", 1)[1]
                for line in lines
                if line.startswith("flink_") and "_seqflock_" in line.split("{")[0]
            ]
            found = {line.split("{")[0]: float(line.split()[-1]) for line in ours}
            return "emission_ms" in found and found.get("used") == len(stream) - 1 and (found, ours)

        metrics, lines = job.until(scraped)
        assert (metrics["repeats"], metrics["cause_rejected"], metrics["open_sequences"]) == (1, 1, 1)
        assert any('cause="bad-json"' in line for line in lines)
        assert min(metrics["samples"], metrics["dtws"], metrics["state_bytes"], metrics["memory_bytes"]) > 1000
        job.stop()
