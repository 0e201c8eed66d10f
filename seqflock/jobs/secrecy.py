"""Keeping secrets out of what a job's command prints, even where Flink or a server quotes one."""

import logging
import os
from collections.abc import Iterator
from contextlib import contextmanager

from seqflock.errors import UserError
from seqflock.jobs.options import flink_settings
from seqflock.jobs.spec import JobSpec
from seqflock.kafka.security import is_secret

_VARIABLES = ("AWS_SECRET_ACCESS_KEY", "AWS_SESSION_TOKEN", "SEQFLOCK_REGISTRY_PASSWORD", "SEQFLOCK_REGISTRY_TOKEN")

logger = logging.getLogger("seqflock")


@contextmanager
def secrets_hidden(spec: JobSpec) -> Iterator[None]:
    in_flink = [value for name, value in flink_settings(spec.options.flink).items() if value and is_secret(name)]
    in_variables = [value for value in map(os.environ.get, _VARIABLES) if value]
    secrets = sorted(spec.security.secrets() + in_flink + in_variables, key=len, reverse=True)

    def hidden(text: str) -> str:
        for secret in secrets:
            text = text.replace(secret, "******")
        return text

    def hide_in(record: logging.LogRecord) -> bool:
        if record.levelno >= logging.WARNING:  # Only those quote others' messages.
            record.msg = hidden(record.getMessage())
            record.args = None
        return True

    logger.addFilter(hide_in)
    try:
        yield
    except UserError as error:
        error.args = (hidden(str(error)),)
        raise
    finally:
        logger.removeFilter(hide_in)
