"""A place is a Kafka topic or a path."""

import re
from pathlib import Path
from typing import NamedTuple

from seqflock.errors import UserError

_SERVER = r"(?:[\w.-]+|\[[\da-fA-F:]+\]):\d{1,5}"
_SERVERS = rf"{_SERVER}(?:,{_SERVER})*"
_TOPIC = re.compile(rf"kafka://({_SERVERS}|)/([\w.-]{{1,249}})", re.ASCII)


class Topic(NamedTuple):
    servers: str  # Empty where the client's properties name them.
    name: str

    def __str__(self) -> str:
        return f"kafka://{self.servers}/{self.name}"

    def on(self, bootstrap_servers: str) -> "Topic":
        """
        >>> Topic("", "segments").on("SASL_SSL://a:9092, b:9092").servers
        'a:9092,b:9092'
        """
        servers = re.sub(r"\w+://|\s", "", bootstrap_servers)
        if not re.fullmatch(_SERVERS, servers, re.ASCII):
            raise UserError("bootstrap.servers takes HOST:PORT, or several separated by commas")
        return Topic(servers, self.name)


Place = Topic | Path


def parse_place(text: str) -> Place:
    """
    >>> parse_place("kafka://localhost:9092/segments")
    Topic(servers='localhost:9092', name='segments')
    """
    if "://" not in text and not text.startswith("kafka:"):
        return Path(text)
    if "@" in text:
        raise UserError("a place holds no credentials: put them in --kafka-config or in the environment")
    match = _TOPIC.fullmatch(text)
    if not match or match[2] in (".", ".."):
        raise UserError(f"{text!r} is not kafka://HOST:PORT/TOPIC, with letters, digits and ._- in the topic")
    return Topic(match[1], match[2])
