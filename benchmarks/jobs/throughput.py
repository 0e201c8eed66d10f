"""Records a second from a backlog, as a multiple of Quix Streams' on the same records."""

import tempfile
from pathlib import Path

import numpy as np

from benchmarks.common import against, at_most, heading, row
from benchmarks.jobs.backlogs import measure_peer, measure_seqflock
from benchmarks.jobs.loads import AvroEvents, Events, Gestures, Segments, sized
from benchmarks.jobs.running import flink_job, quix_job
from seqflock.kafka.broker import local_broker
from seqflock.settings import SeqCluSettings

MEMORY_TARGET_GB = 4
PAST_CACHE_TARGET = 3  # Times slower.


def events():
    """A peer's backlog may be shorter than seqflock's: each is meant to last 15 s or more."""
    _heading("Events from 1,000 devices, two channels, windows of 100")
    with local_broker() as broker:
        quix = _peer_rows(broker.address, Events(sized(15)), Events(sized(60)))
        _our_row("seqflock", measure_seqflock(broker.address, Events(sized(40))), quix, 2)


def avro():
    _heading("The same events in Avro")
    with local_broker() as broker, tempfile.TemporaryDirectory() as folder:
        quix = _quix_row(broker.address, AvroEvents(sized(12), Path(folder)))
        _our_row("seqflock", measure_seqflock(broker.address, AvroEvents(sized(30), Path(folder))), quix, 1)


def segments():
    segments_4()
    segments_1000()


def segments_4():
    _segments(4, target=2)


def segments_1000():
    _segments(1000, target=1.5)


def _segments(count, target):
    _heading(f"Segments of {count:,} groups of 8 sequences")
    with local_broker() as broker:
        ours = Segments(count, 8, sized(4_000_000), ["--method", "process"])
        quix = _peer_rows(broker.address, Segments(count, 8, sized(1_200_000)), ours)
        _our_row("seqflock --method process", measure_seqflock(broker.address, ours), quix, target)


def groups():
    count, small_cache = sized(100_000), sized(32)
    load = Segments(count, 4, 16 * count)
    _heading(f"Segments of {count:,} groups of 4 sequences")
    with local_broker() as broker:
        quix = _quix_row(broker.address, load)
        within = measure_seqflock(broker.address, load)
        _our_row("seqflock", within, quix, 0.5)
        gigabytes = within.peak_bytes / 1e9
        past = measure_seqflock(broker.address, load, "--cache-mb", small_cache)
        _our_row(f"seqflock --cache-mb {small_cache}", past, quix)
    slower = within.rate / past.rate
    print(f"\nPeak memory at default settings: {gigabytes:.1f} GB ({at_most(gigabytes, MEMORY_TARGET_GB)}).")
    print(f"Past the cache: {slower:.1f} times slower ({at_most(slower, PAST_CACHE_TARGET)}).")


def gestures():
    load = Gestures(sized(6000), warm_up=200)
    prototypes = load.CLASSES * SeqCluSettings.checked({"n_clusters": load.CLASSES}).prototypes
    window, share = _window_within_our_band([len(gesture) for gesture in load.sequences])
    _heading("Whole Pebble gestures")

    def check(output, total):
        _counted_all(output[-1:], total)
        assert len(output) - 1 == total - load.first
        assert np.mean([result["right"] for result in output[:-1]]) > 2 / load.CLASSES

    with local_broker() as broker:
        job = quix_job("dtw", "--prototypes", prototypes, "--window", window)
        rate = measure_peer(broker.address, load, job, check)
        quix = rate * max(share, 1)  # If even its narrowest window is wider than our band, it is not charged for that.
        _peer_row(f"Quix Streams, {prototypes} DTWs by dtaidistance over {share:.0%} of our cells", rate, quix)
        if share > 1:
            _peer_row("The same, scaled to our cells", quix, quix)
        for options in ([], ["--method", "seqclu"]):
            measured = measure_seqflock(broker.address, Gestures(sized(100_000), sized(5000, least=500), options))
            _our_row(" ".join(["seqflock --distance dtw", *options]), measured, quix, 10, clusterings=not options)


def _window_within_our_band(lengths):
    """dtaidistance's widest window with no more cells than our band, or else its narrowest. Also its share of ours."""
    from benchmarks.kernels import band_cells, window_cells

    pairs = np.random.default_rng(0).choice(lengths, (300, 2)).tolist()
    ours = sum(band_cells(*pair) for pair in pairs)
    shares = {window: sum(window_cells(*pair, window) for pair in pairs) / ours for window in range(1, 50)}
    window = max((window for window, share in shares.items() if share <= 1), default=1)
    return window, shares[window]


def _peer_rows(servers, load, long_load):
    """Returns Quix's rate."""
    quix = _quix_row(servers, load)
    _peer_row(
        "PyFlink keyed function, doing nothing", measure_peer(servers, load, flink_job("idle"), _counted_all), quix
    )
    sql = measure_peer(servers, long_load, flink_job("sql", long_load.columns), _parsed_all)
    _peer_row("Flink SQL, parsing only", sql, quix)
    return quix


def _quix_row(servers, load):
    job = quix_job("count", *(["--schema", load.schema] if load.schema else []))
    quix = measure_peer(servers, load, job, _counted_all)
    _peer_row("Quix Streams, a counter for each key", quix, quix)
    return quix


def _counted_all(output, total):
    assert output == [{"marker": total}], (output, total)


def _parsed_all(output, total):
    """The SQL job passes on the keys of records that lack a field."""
    assert output == ["marker"], output[:10]


def _heading(title):
    heading(title, "job", "records/s", "to Quix", "target", "ARI", "longest without a clustering", "peak memory")


def _peer_row(name, rate, quix):
    row(name, f"{rate:,.0f}", f"{rate / quix:.1f}x", "", "", "", "")


def _our_row(name, measured, quix, target=None, clusterings=True):
    ratio = measured.rate / quix
    comparison = against(ratio, target) if target else (f"{ratio:.1f}x", "")
    stale = f"{measured.stale_seconds:.0f} s" if clusterings else ""
    row(name, f"{measured.rate:,.0f}", *comparison, measured.ari, stale, f"{measured.peak_bytes / 1e9:.1f} GB")
