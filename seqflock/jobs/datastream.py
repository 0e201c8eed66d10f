"""seqflock as one step in a PyFlink job of your own."""

from pathlib import Path
from typing import Any

from pyflink.common import Types
from pyflink.datastream import DataStream

from seqflock.errors import UserError
from seqflock.jobs.checks import check_reading
from seqflock.jobs.options import MAX_PARALLELISM, JobOptions
from seqflock.jobs.workarounds import rename_keyed_operators
from seqflock.operators.pipeline import cluster_stream
from seqflock.operators.plan import Plan
from seqflock.settings import Framing, ReadOptions, Settings

_JOB_OPTIONS = ("parallelism", "emit_every", "expire", "cache_mb", "model", "frozen")


def add_seqflock(records: DataStream, *, uid: str = "seqflock", **settings: Any) -> DataStream:
    """Cluster a stream of records, as strings or bytes, and return the stream of results, as JSON strings.

    `settings` are those of `seqflock run`, with `n_clusters` for `-k`. The models are kept in Flink's managed state
    under `uid`, so the job's checkpoints and savepoints hold them. Each call in a job needs a `uid` of its own.
    """
    parallelism = min(max(records.get_execution_environment().get_parallelism(), 1), MAX_PARALLELISM)
    job = {"parallelism": parallelism} | _take(settings, _JOB_OPTIONS)
    if isinstance(job.get("model"), Path):
        job["model"] = str(job["model"])
    options = JobOptions.checked(job | {"bounded": True})
    framing = Framing.checked(_take(settings, Framing.__struct_fields__))
    reading = ReadOptions.from_keywords(_take(settings, ReadOptions.__struct_fields__))
    check_reading(reading)
    if reading.timezone != "UTC":  # Windows are aligned in the same zone.
        settings["timezone"] = reading.timezone
    model = options.read_model()
    settings = (model.settings if model else {}) | settings
    if "n_clusters" not in settings:
        raise UserError("say how many clusters there are with `n_clusters`, as a number or 'auto'")
    plan = Plan(
        settings=Settings.from_flat(settings),
        reading=reading,
        framing=framing,
        parallelism=options.parallelism,
        emit_every=options.emit_every,
        expire=options.expire_seconds(),
        cache_mb=options.cache_mb,
        model=model.data if model else None,
        frozen=options.frozen,
    )
    results = cluster_stream(records, plan)
    rename_keyed_operators(results, uid, MAX_PARALLELISM)
    return results.map(lambda row: bytes(row[1]).decode(), Types.STRING()).set_parallelism(options.parallelism)


def _take(settings: dict[str, Any], names: tuple[str, ...]) -> dict[str, Any]:
    return {name: settings.pop(name) for name in names if name in settings}
