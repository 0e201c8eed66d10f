"""python -m benchmarks [NAME ...]. Without a name: everything about speed. docs/benchmarks.md has the methods."""

import os
import sys
from importlib import import_module

SPEED = ["kernels", "models", "commands", "jobs"]
OTHERS = [
    "seqclu_paper",
    "seqclu_quality",
    "process_paper",
    "process_quality",
    "archive",
    "demo",
    "memory",
    "shards",
    "soak",
]

for variable in ("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "NUMBA_NUM_THREADS"):
    os.environ[variable] = "1"  # For seqflock and the peers alike, and before numpy loads.

for argument in sys.argv[1:] or SPEED:
    name, _, part = argument.partition(":")
    if name not in SPEED + OTHERS:
        sys.exit(f"choose from {', '.join(SPEED + OTHERS)}")
    getattr(import_module(f"benchmarks.{name}"), part or "main")()
