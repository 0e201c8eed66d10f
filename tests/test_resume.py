"""Where a job resumes, on checkpoints written here in the layout of Flink's, and a broker that is a dictionary."""

import shutil
import struct
from types import SimpleNamespace

import pytest

from seqflock.errors import UserError
from seqflock.jobs.folder import StateFolder
from seqflock.jobs.manifest import Manifest
from seqflock.jobs.resume import choose_sink, restore_point
from seqflock.kafka.transactions import Transaction, fate_of
from tests.support import ROOT

JOB = "seqflock-0123456789abcdef"
A, B, C = (Transaction(f"{JOB}.0-0-{slot}", 7, epoch) for slot, epoch in [(0, 4), (1, 4), (0, 6)])


def text(name):
    return struct.pack(">H", len(name)) + name.encode()


def versioned(version, data):
    return struct.pack(">ii", version, len(data)) + data


def write_point(folder, number, transactions, *, savepoint=False, job=JOB, committer=True):
    writer = text(f"{job}.0") + struct.pack(">iiii", 0, 1, 1, len(transactions))
    writer += b"".join(text(one.id) + struct.pack(">q", number) for one in transactions)
    parts = [versioned(1, struct.pack(">hq", one.epoch, one.producer) + text(one.id)) for one in transactions]
    path = folder.savepoints / f"savepoint-{number}" if savepoint else folder.checkpoints / ("0" * 32) / f"chk-{number}"
    path.mkdir(parents=True)
    header = bytes.fromhex("4960672d") + struct.pack(">iq", 5, number)
    (path / "_metadata").write_bytes(header + versioned(2, writer) + b"123".join(parts if committer else []) + b"456")
    return path


class Broker:
    def __init__(self, fates):
        self.fates = dict(fates)

    def fate(self, transaction):
        return self.fates.get(transaction, "forgotten")

    def open_ones(self, prefix):
        return {one for one, fate in self.fates.items() if fate == "open" and one.id.startswith(prefix)}

    def commit(self, transaction):
        self.fates[transaction] = "committed"

    def abort(self, transactions):
        self.fates |= dict.fromkeys(transactions, "aborted")


@pytest.fixture
def folder(tmp_path):
    folder = StateFolder(tmp_path)
    folder.write(Manifest(id=JOB, fixed={}, bounded=False, checkpointed=True))
    return folder


def resumed(folder, broker):
    point = restore_point(folder.read(), folder, broker)
    return point and point.number


def test_the_newest_checkpoints_output_is_committed_and_later_output_is_aborted(folder):
    write_point(folder, 9, [A])
    write_point(folder, 10, [B])
    (folder.checkpoints / ("0" * 32) / "chk-11").mkdir()  # It never completed.
    other = Transaction("another-job-0-0", 8, 0)
    broker = Broker({A: "committed", B: "open", C: "open", other: "open"})
    assert resumed(folder, broker) == 10
    assert broker.fates == {A: "committed", B: "committed", C: "aborted", other: "open"}
    assert folder.read().sink_generation == 0


def test_aborted_output_is_made_again_from_the_checkpoint_before_it(folder, caplog):
    for number, transactions in [(8, [A]), (9, [B]), (10, [B, C])]:
        write_point(folder, number, transactions)
    broker = Broker({A: "committed", B: "aborted", C: "open"})
    assert resumed(folder, broker) == 8
    assert [point.number for point in folder.restore_points()] == [8]
    assert broker.fates[C] == "aborted"
    assert "going back" in caplog.text


@pytest.mark.parametrize("step", ["write", "delete", "abort"])
def test_a_crash_while_going_back_changes_nothing(folder, step, monkeypatch):
    for number, transactions in [(8, [A]), (9, [B]), (10, [C])]:
        write_point(folder, number, transactions)
    broker = Broker({A: "committed", B: "aborted", C: "open"})
    owner = broker if step == "abort" else folder
    whole_step = getattr(owner, step)

    def step_then_crash(argument):
        whole_step(argument)
        raise KeyboardInterrupt

    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
        patch.setattr(owner, step, step_then_crash)
        resumed(folder, broker)
    assert resumed(folder, broker) == 8
    assert broker.fates[C] == "aborted"


def test_with_no_earlier_checkpoint_only_the_first_can_be_made_again(folder):
    late = write_point(folder, 2, [A])
    with pytest.raises(UserError, match="no earlier checkpoint"):
        resumed(folder, Broker({A: "aborted"}))
    shutil.rmtree(late)
    write_point(folder, 1, [A])
    assert resumed(folder, Broker({A: "aborted"})) is None
    assert resumed(folder, Broker({A: "aborted"})) is None


def test_output_that_was_once_seen_committed_stays_so(folder):
    write_point(folder, 9, [A])
    assert resumed(folder, Broker({A: "committed"})) == 9
    assert resumed(folder, Broker({A: "aborted"})) == 9  # The id's next use, long afterwards.


@pytest.mark.parametrize("savepoint", [False, True])
def test_forgotten_transactions_start_a_new_sink_and_warn_unless_the_job_was_stopped(folder, savepoint, caplog):
    write_point(folder, 9, [A], savepoint=savepoint)
    for _ in range(2):
        assert resumed(folder, Broker({})) == 9
        assert folder.read().sink_generation == 1
    assert caplog.text.count("may be missing") == (0 if savepoint else 1)


def test_a_job_that_cannot_go_back_is_refused(folder):
    write_point(folder, 9, [A])
    with pytest.raises(UserError, match="resume once with `seqflock run`"):
        choose_sink(folder.restore_points()[0], folder.read(), Broker({A: "aborted"}))


@pytest.mark.parametrize("fault", ["another job", "no committer", "cut", "empty", "gone"])
def test_a_checkpoint_whose_transactions_cannot_be_read_is_refused(folder, fault):
    job = "seqflock-ffffffffffffffff" if fault == "another job" else JOB
    metadata = write_point(folder, 9, [A], job=job, committer=fault != "no committer") / "_metadata"
    if fault in ("cut", "empty"):
        metadata.write_bytes(metadata.read_bytes()[: 80 if fault == "cut" else 0])
    if fault == "gone":
        metadata.unlink()
    with pytest.raises(UserError, match="--fresh"):
        resumed(folder, Broker({A: "aborted"}))


def test_the_folder_of_release_0_1_is_read():
    folder = StateFolder(ROOT / "tests" / "stored" / "format-1" / "state")
    manifest = folder.read()
    assert (manifest.format, manifest.start_offsets) == (1, {"stored-in": {0: 0}})
    assert Manifest.decode(manifest.encode()) == manifest
    assert folder.restore_points()[0].sink_state(manifest.id).generation == 0


@pytest.mark.parametrize(
    ("state", "epoch", "age", "abort_epochs", "fate"),
    [
        ("Ongoing", 4, 0, 1, "open"),
        ("CompleteCommit", 4, 0, 1, "committed"),
        ("CompleteCommit", 5, 1000, 2, "committed"),
        ("Ongoing", 5, 0, 1, "committed"),
        ("Empty", 5, 0, 1, "committed"),
        ("CompleteAbort", 4, 0, 1, "aborted"),
        ("CompleteAbort", 5, 1000, 1, "aborted"),
        ("PrepareEpochFence", 5, 1000, 1, "aborted"),
        ("CompleteAbort", 6, 1000, 2, "aborted"),
        ("CompleteAbort", 5, 10, 1, "committed"),  # The sink aborted the id's next use as it closed.
        ("CompleteAbort", 6, 1000, 1, "committed"),  # The id's next use timed out.
        ("CompleteAbort", 7, 1000, 2, "committed"),
    ],
)
def test_a_transaction_is_told_from_later_uses_of_its_id(state, epoch, age, abort_epochs, fate):
    latest = SimpleNamespace(
        state=state, producer_id=7, producer_epoch=epoch, transaction_start_time_ms=0, transaction_timeout_ms=900
    )
    assert fate_of(A, latest, age, abort_epochs) == fate
    assert fate_of(A._replace(producer=6), latest, age, abort_epochs) == "forgotten"
