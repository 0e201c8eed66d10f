"""The settings that say how a topic's records are serialised."""

from typing import Annotated, Literal

from msgspec import Meta

from seqflock.settings.checked import Checked


class Framing(Checked, kw_only=True, frozen=True):
    format: Annotated[Literal["json", "avro", "protobuf"], Meta(description="The format of a topic's records.")] = (
        "json"
    )
    schema_registry: Annotated[str | None, Meta(description="The URL of a Confluent schema registry.")] = None
    schema: Annotated[str | None, Meta(description="A schema file, for records without a registry.")] = None
