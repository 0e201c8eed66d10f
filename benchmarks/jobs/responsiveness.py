"""The job when it keeps up: how soon results come, and what it uses while nothing does."""

import math
import time
from concurrent.futures import ThreadPoolExecutor

import numpy as np

from benchmarks.common import at_most, heading, row
from benchmarks.jobs.backlogs import await_silence, measure_seqflock, results, warm_up
from benchmarks.jobs.loads import WINDOW, Events, sized
from benchmarks.jobs.running import flink_job, running, seqflock_job
from seqflock.kafka.broker import local_broker

DEVICES = 1000
LATENESS_SECONDS = 5
LATENCY_TARGET_SECONDS = 2
IDLE_TARGET_PERCENT = 5


def latency():
    """From when a window's last event was due to be sent until its assignment is read, less `lateness`."""
    with local_broker() as broker:
        half_load = measure_seqflock(broker.address, Events(sized(20))).rate / 2
        interval = round(DEVICES / half_load, 4)  # Event time runs at the clock's pace.
        windows = math.ceil(sized(30) / (WINDOW * interval))
        load = Events(windows, DEVICES, interval, LATENESS_SECONDS, out_of_order=0)
        delays = np.array(_delays(broker.address, load)) - LATENESS_SECONDS
    p50, p99 = np.percentile(delays, [50, 99])
    heading(f"Latency beyond --lateness {LATENESS_SECONDS}s, at half load", "events/s", "windows", "ARI", "p50", "p99")
    verdict = f"{p99:.2f} s ({at_most(p99, LATENCY_TARGET_SECONDS)})"
    row(f"{DEVICES / interval:,.0f}", f"{len(delays):,}", load.checked_ari(), f"{p50:.2f} s", verdict)


def _delays(servers, load):
    load.reset()
    records, delays = list(load.backlog()), []
    with running(servers, seqflock_job(load.options)) as run, ThreadPoolExecutor(1) as pool:
        warm_up(run, load.warm_up())
        await_silence(run)
        began = time.perf_counter()
        sending = pool.submit(_send_on_time, run, records, load, began)
        while not load.is_done():
            for result in results(run):
                load.take(result)
                if (window := load.window_of(result)) is not None:
                    last_reading = (window + 1) * WINDOW - 1
                    delays.append(time.perf_counter() - began - last_reading * load.interval)
            if sending.done():
                sending.result()
    return delays


def _send_on_time(run, records, load, began):
    producer = run.producer(**{"enable.idempotence": True})
    for reading in range(load.readings):
        time.sleep(max(began + reading * load.interval - time.perf_counter(), 0))
        run.send(producer, records[reading * load.devices : (reading + 1) * load.devices])
        producer.poll(0)
    producer.flush()


def idle():
    """All of a job's processes, after it has had events."""
    load, seconds = Events(1), sized(30, least=3)
    heading("An idle job's CPU", "job", "share of a core", "")
    with local_broker() as broker:
        for name, job in [("seqflock", seqflock_job(load.options)), ("PyFlink, doing nothing", flink_job("idle"))]:
            with running(broker.address, job) as run:
                warm_up(run, load.warm_up())
                time.sleep(4 * seconds)  # The last results go out after `lateness`, and the JVM finishes compiling.
                before = run.cpu_seconds()
                time.sleep(seconds)
                percent = 100 * (run.cpu_seconds() - before) / seconds
                run.poll()  # This fails if the job has stopped.
            row(name, f"{percent:.1f}%", at_most(percent, IDLE_TARGET_PERCENT) if name == "seqflock" else "")
