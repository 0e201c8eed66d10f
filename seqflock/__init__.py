"""Online clustering of sequence streams, by shape or by generating process."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from seqflock.clustering.shapes.results import Assignment
    from seqflock.distances import distributional_distance, dtw, pairwise_dtw
    from seqflock.estimators.process import ProcessClustering
    from seqflock.estimators.seqclu import SeqClu
    from seqflock.formats.files.reading import read_sequences

__all__ = [
    "Assignment",
    "ProcessClustering",
    "SeqClu",
    "distributional_distance",
    "dtw",
    "pairwise_dtw",
    "read_sequences",
]

# Imported on first use, so that the command starts without numba or scikit-learn.
_HOMES = {
    "Assignment": "clustering.shapes.results",
    "ProcessClustering": "estimators.process",
    "SeqClu": "estimators.seqclu",
    "distributional_distance": "distances",
    "dtw": "distances",
    "pairwise_dtw": "distances",
    "read_sequences": "formats.files.reading",
}


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module 'seqflock' has no attribute {name!r}")
    globals()[name] = getattr(import_module(f"seqflock.{_HOMES[name]}"), name)
    return globals()[name]


def __dir__() -> list[str]:
    return __all__
