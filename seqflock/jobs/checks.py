"""Refusing, before anything starts, a job that would destroy an input or ignore an option."""

import logging
import os
import re
import zipfile
from collections.abc import Sequence
from pathlib import Path

from seqflock.errors import UserError
from seqflock.jobs.folder import CONTENTS
from seqflock.jobs.spec import JobSpec
from seqflock.kafka.security import Security
from seqflock.settings import Framing, ReadOptions

_FOR_FILES = ("layout", "time_format", "decimal", "encoding", "sheet", "axes")

logger = logging.getLogger("seqflock")


def check_options(spec: JobSpec) -> None:
    options = spec.options
    if spec.files and spec.topics:
        raise UserError("a job reads topics or files, not both: `seqflock replay` sends a file to a topic")
    if len(spec.files) > 1:
        raise UserError("a job reads several topics, but one file or folder: put the files in a folder")
    if len({frozenset(kafka.topic.servers.split(",")) for kafka in spec.topics}) > 1:
        raise UserError("the input topics must be on one Kafka cluster, under the same addresses")
    if len({kafka.topic.name for kafka in spec.topics}) < len(spec.topics):
        raise UserError("an --input is given twice")
    if spec.files:
        for_topics = {
            "--from": options.start != "earliest",
            "--consumer-group": options.consumer_group,
            "--format, with its schema,": spec.framing != Framing(),
        }
        for option, given in for_topics.items():
            if given:
                raise UserError(f"{option} is for topics, and the input is a file: leave it out")
    else:
        check_reading(spec.reading)
    if options.start == "committed" and not (options.consumer_group or spec.security.group):
        raise UserError("--from committed needs the --consumer-group whose offsets it means")
    if options.cluster and str(options.state).startswith("s3://") and not (spec.topics and spec.output_topic):
        raise UserError("on a cluster, files as input or output need a --state that is a shared folder, not S3")


def check_reading(reading: ReadOptions) -> None:
    """For records in a stream, which have fields but none of a file's layout."""
    for name in reading.stated():
        if name in _FOR_FILES:
            raise UserError(f"`{name}` is for files, and the input is a stream of records: leave it out")
        if not reading.id_column and name != "timezone":
            raise UserError(f"`{name}` is for events, and without `id_column` the records are segments: set that too")


def check_paths(spec: JobSpec, also_read: Sequence[Path | None] = ()) -> None:
    """`also_read` has the other files that the command reads, such as seeds."""
    for path in spec.files:
        if str(path) != "-" and not path.exists():
            raise UserError(f"{path}: no such file")
    named = [Path(name) for name in (spec.framing.schema, spec.options.model) if name]
    read = [Path("/dev/stdin") if str(path) == "-" else path for path in (*spec.files, *also_read, *named) if path]
    output = spec.sink if isinstance(spec.sink, Path) else None
    if output:
        if str(output) == "-" or output.is_dir() or not output.parent.is_dir():
            raise UserError(f"{output}: the output must be a file in a folder that exists")
        for path in read:
            if _within(output, path):
                raise UserError(f"the input and the output are the same place ({path}): write to another file")
    if spec.options.state:
        state = Path(spec.options.state.removeprefix("file://"))
        for path in filter(None, [*read, output]):
            if _within(state, path) or any(
                _within(path, state / name) for name in (*CONTENTS, "job.json", "flink.log")
            ):
                raise UserError(f"{path} and the job's own files in {state} overlap: choose another --state")


def check_topics(spec: JobSpec) -> None:
    """This creates those that are missing."""
    sink = spec.output_topic
    for kafka in spec.topics:
        # One broker can go by several addresses.
        namesake = sink and sink.topic.name == kafka.topic.name
        if sink and namesake and (sink.topic == kafka.topic or sink.cluster_id() == kafka.cluster_id()):
            raise UserError("the input and the output are the same place")
    for kafka in filter(None, [*spec.topics, sink]):
        kafka.ensure_topic()


def check_properties(security: Security, connector: Sequence[Path]) -> None:
    """Kafka's clients pass over a name that they do not know. Those that they know stand in their classes as text."""
    if not (security.others and connector):
        return
    with zipfile.ZipFile(connector[0]) as jar:
        classes = [name for name in jar.namelist() if re.search(r"(Configs?|SourceOptions)\.class$", name)]
        known = b"".join(map(jar.read, classes))
    for name in security.others:
        if len(name).to_bytes(2) + name.encode() not in known:
            logger.warning("Kafka's clients have no property %s. It is passed on, in case a plugin reads it.", name)


def _within(path: Path, other: Path) -> bool:
    """Whether `path` is `other` or lies in it, through links of either kind."""
    if path.resolve().is_relative_to(other.resolve()):
        return True
    return path.exists() and other.exists() and os.path.samefile(path, other)
