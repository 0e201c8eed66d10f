"""Export, refit and deploy, on a job that 0.1 began."""

import shutil
from collections import Counter

from seqflock import SeqClu
from seqflock.jobs.folder import StateFolder
from tests.integration.harness import committed, produce
from tests.integration.test_stored import topics as topics
from tests.stored.reading import FORMAT_1
from tests.support import of_type, segments, seqflock


def test_a_running_job_is_exported_refitted_and_deployed_again(topics, start, tmp_path):
    source, sink = topics
    folder = StateFolder(shutil.copytree(FORMAT_1 / "state", tmp_path / "state"))
    run = "run", "--input", source, "--output", sink, "--state", folder
    more = [raw.replace(b"shapes-", b"more-") for raw in segments("shapes", 3, 90, 20, "hands", seed=1, size=8)]
    produce(source, (FORMAT_1 / "records.jsonl").read_bytes().splitlines() + more[:150])

    # 1. Export while it runs.
    job = start(*run, "--config", FORMAT_1 / "settings.toml")
    job.until_assigned(sink, 50)
    assert "hands: 2 clusters" in seqflock("export", folder, "--out", tmp_path / "job.model").stdout
    assert not folder.storage.children(folder.checkpoints / "exports")
    assert "restarts" not in job.stop()
    before = committed(sink)

    # 2. Deploy a model with another k, in the middle of some sequences.
    seqflock("refit", tmp_path / "job.model", "-k", 3, "--group", "hands", "--out", tmp_path / "three.model")
    seqflock("name", tmp_path / "three.model", *"abc", "--group", "hands", "--out", tmp_path / "named.model")
    produce(source, more[150:])
    assert "Upgrading" not in seqflock(*run, "--model", tmp_path / "named.model", "--bounded").stderr
    assert not (folder.checkpoints / "inherited").exists()

    def assigned(results):
        return [one for one in of_type(results, "assignment") if one["sequence"].startswith("more-")]

    earlier, later = assigned(before), assigned(committed(sink))[len(assigned(before)) :]
    assert sorted(Counter(one["sequence"] for one in earlier + later).values()) == [1] * 90
    assert {one["offset"] for one in later} == {0}
    assert {one["cluster_name"] for one in later} == set("abc")

    # 3. A job that has ended keeps its models.
    seqflock("export", folder, "--group", "hands", "--out", tmp_path / "last.model")
    assert SeqClu.load(tmp_path / "last.model").cluster_names_ == ["a", "b", "c"]
