"""Turning a stack trace of Flink's into one line that names the cause."""

import re
from typing import NamedTuple

# Restarting cannot mend these.
_FATAL = {
    "OffsetOutOfRangeException": "input that the job has not read has expired from Kafka: start over with --fresh",
    "StoredStateError": "the stored state cannot be used",
    "AuthenticationException": "Kafka refused the credentials or certificates",
    "AuthorizationException": "Kafka refused access: docs/kafka.md lists the rights that the job needs",
    "oauthbearer.allowed.urls": "the cluster's JVMs do not allow the token's URL: see docs/kafka.md",
    "common.config.ConfigException": "Kafka's client refused a property",
    "transaction timeout is larger": "set the Kafka property transaction.timeout.ms to the broker's limit or less",
    "RecordTooLargeException": "the output topic takes less than Kafka's default 1 MB: raise its max.message.bytes",
    "ModuleNotFoundError": "the cluster's Python lacks a package: install seqflock[flink] there, and see --python",
    "UnsupportedFileSystemSchemeException": "the cluster has no plugin for S3: see docs/deployment.md",
}


class Failure(NamedTuple):
    message: str
    fatal: bool


def explain(trace: str) -> Failure:
    """
    >>> explain("java.lang.RuntimeException: a task failed\\n\\tat Task\\nCaused by: java.io.IOException: disk full")
    Failure(message='IOException: disk full', fatal=False)
    """
    errors = re.findall(r"^(?:Caused by: |: )?([\w.$]+(?:Exception|Error)\b.*)", trace, re.MULTILINE)
    for mark, advice in _FATAL.items():
        if found := [error for error in errors if mark in error]:
            return Failure(f"{advice} ({_short(found[-1])})", True)
    return Failure(_short(errors[-1] if errors else trace), False)


def _short(error: str) -> str:
    return re.sub(r"^[\w.]+\.(?=[A-Z])", "", error.partition("\n")[0])[:400]
