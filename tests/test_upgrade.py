"""Groups that release 0.1 stored go on as they would have. tests/stored/make_format_1.py wrote them with 0.1."""

import lzma
import shutil
from collections import Counter
from pathlib import Path

import msgspec
import pytest

from seqflock.jobs import upgrade
from seqflock.jobs.folder import StateFolder
from seqflock.jobs.manifest import Manifest
from seqflock.jobs.points import RestorePoint
from seqflock.operators.plan import Plan
from seqflock.settings import Settings
from seqflock.state.bucketing import bucket_of
from seqflock.state.snapshot import StoredStateError
from seqflock.stream.results import final_rows
from tests.flink import Job
from tests.stored.reading import FORMAT_1, as_stored
from tests.support import final_results, of_type

CASES = sorted(path.name.partition(".")[0] for path in (FORMAT_1 / "groups").glob("*.xz"))


def stored_case(name):
    return msgspec.msgpack.decode(lzma.decompress((FORMAT_1 / "groups" / f"{name}.msgpack.xz").read_bytes()))


def upgraded(case, folder, **changes):
    """A job under the case's own command line, once the helper has handed its group over."""
    manifest = Manifest(format=1, fixed=dict(case["settings"]), bounded=False)
    settings = upgrade.adjusted_settings(Settings.from_flat(case["given"]), manifest)
    stored = upgrade.stored_settings(manifest, settings.seqclu.seeds)
    upgrade._bequeath(stored, True, folder, "default", case["snapshot"], case["log"])
    job = Job(**settings.flat() | changes, inherited=str(folder))
    job.now = case["rest"][0][0] - 0.5
    job.greet(bucket_of("default"))
    return job


def go_on(job, case):
    for stamp, records in case["rest"]:
        job.wait(stamp - job.now)
        for record in records:
            job.send(record)
        job.read()
    return job.finish()


def subjects(results):
    rows = [row for record in results if record["type"] != "change" for row in final_rows(record)]
    return Counter((row["method"], row["sequence"], row["occurrence"], row.get("offset")) for row in rows)


@pytest.mark.parametrize("name", [name for name in CASES if name != "idle"])
def test_a_group_goes_on_with_the_results_that_it_would_have_given(name, tmp_path):
    case = stored_case(name)
    results, expected = go_on(upgraded(case, tmp_path), case), final_results(case["after"])
    assert as_stored(final_results(results), expected) == expected
    assert set(subjects(case["before"] + results).values()) == {1}


def test_idle_sequences_end_once(tmp_path):
    """0.1 looked for them only when it reported, so now they end a little sooner, and in another order."""
    case = stored_case("idle")
    results = go_on(upgraded(case, tmp_path), case)
    assert subjects(results) == subjects(case["after"])

    def clusters(some):
        return {one["sequence"]: one["cluster"] for one in of_type(some, "assignment") if one["length"] == 12}

    assert clusters(results) == clusters(case["after"])


def test_a_gap_from_before_the_upgrade_times_out_on_a_quiet_topic(tmp_path):
    job = upgraded(stored_case("gaps"), tmp_path)
    job.wait(30)
    assert not of_type(job.take(), "rejected")
    job.wait(40)
    assert {one["code"] for one in of_type(job.take(), "rejected")} == {"gap"}


def test_the_files_are_not_needed_once_the_bucket_has_state(tmp_path):
    case = stored_case("after-warm-up")
    job = upgraded(case, tmp_path)
    job.restart(inherited=None)
    assert subjects(go_on(job, case)) == subjects(case["after"])


def test_missing_files_and_other_settings_are_refused(tmp_path):
    with pytest.raises(StoredStateError, match="is gone"):
        Job(inherited=str(tmp_path / "gone")).greet(0)
    with pytest.raises(StoredStateError, match="window is 5, but was 0"):
        upgraded(stored_case("in-warm-up"), tmp_path, groups={"default": {"window": 5}})


def test_the_earlier_defaults_hold_for_good_and_a_chosen_setting_is_not_overruled():
    manifest = Manifest(format=1, fixed=stored_case("in-warm-up")["settings"], bounded=False)
    first = upgrade.adjusted_settings(Settings.from_flat({"n_clusters": 3}), manifest)
    assert (first.stream.method, first.seqclu.distance, first.process.counting) == ("both", "dtw", "joint")
    manifest.format = 2
    manifest = Manifest.decode(manifest.encode())
    assert upgrade.adjusted_settings(Settings.from_flat({"n_clusters": 3}), manifest) == first
    chosen = upgrade.adjusted_settings(Settings.from_flat({"n_clusters": 3, "distance": "fused"}), manifest)
    assert (chosen.seqclu.distance, manifest.fixed["distance"]) == ("fused", "dtw")  # So the job refuses it.


def test_the_files_are_made_again_after_a_rewind_and_kept_until_every_bucket_has_them(tmp_path):
    folder = StateFolder(shutil.copytree(FORMAT_1 / "state", tmp_path / "state"))
    manifest, (old,), helpers = folder.read(), folder.restore_points(), []
    plan = Plan(settings=upgrade.adjusted_settings(Settings.from_flat({"n_clusters": 2, "warm_up": 8}), manifest))

    def inherited(point):
        return upgrade.prepare(plan, manifest, folder, point, lambda _, uri: helpers.append(uri)).inherited

    def later(states):
        return RestorePoint(tmp_path, "", b"\0\x09greetings" + bytes(25) + states.to_bytes(4, signed=True))

    first = inherited(old)
    assert inherited(later(1)) == first
    second = inherited(old)
    assert helpers == [old.uri] * 2
    assert (Path(first).exists(), Path(second).exists()) == (False, True)
    assert inherited(later(-1)) is None
    assert (Path(second).exists(), manifest.upgrade, manifest.format) == (False, {}, 2)
