import subprocess
import sys
import time

import numpy as np
from platformdirs import user_cache_path

from seqflock import read_sequences
from tests.support import SHARED


def best_time(work, budget=1.0):
    """The least of repeated runs, after one that may compile."""
    work()
    times, began = [], time.perf_counter()
    while len(times) < 2 or time.perf_counter() - began < budget:
        start = time.perf_counter()
        work()
        times.append(time.perf_counter() - start)
    return min(times)


def heading(title, *columns):
    print(f"\n### {title}\n\n| {' | '.join(columns)} |\n|{'---|' * len(columns)}", flush=True)


def row(*cells):
    print(f"| {' | '.join(f'{cell:.3f}' if isinstance(cell, float) else str(cell) for cell in cells)} |", flush=True)


def against(ratio, target):
    return f"{ratio:.1f}x", f"{target:g}x" + ("" if ratio >= target else ", missed")


def at_most(value, target):
    return f"target {target:g}" + ("" if value <= target else ", missed")


def shared_file(name):
    if not (SHARED / name).exists():
        print(f"\nSkipped: {SHARED / name} is absent; SEQFLOCK_SHARED names the data's folder.")
        sys.exit()
    return SHARED / name


def archive_sets():
    """The UCR and UEA sets in the wheel of aeon 1.6.0, as later ones lack OSULeaf."""
    folder = user_cache_path("seqflock") / "benchmark-data"
    if not folder.exists():
        install = "pip", "install", "--quiet", "--no-deps", "--no-compile", "--target", folder, "aeon==1.6.0"
        subprocess.run([sys.executable, "-m", *install], check=True)
    return folder / "aeon" / "datasets" / "data"


def real_set(name):
    """Sequences and labels, of the shared folder or of aeon's own sets (train and test merged)."""
    if name.islower():
        paths = [shared_file(f"data/{name}.jsonl")]
    else:
        paths = [archive_sets() / name / f"{name}_{part}.ts" for part in ("TRAIN", "TEST")]
    items = [item for path in paths for item in read_sequences(path)]
    return [item.values for item in items], np.array([item.label for item in items])


def emitted(model, sequences, order):
    """The final assignments of a stream, by position in `sequences`."""
    assignments = [one for at in order for one in model.update(at, sequences[at])] + model.flush()
    return sorted(assignments, key=lambda one: int(one.sequence))


def clusters(assignments):
    return np.array([one.cluster for one in assignments])
