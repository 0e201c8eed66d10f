"""The settings that say how a topic's records are serialised."""

import re
from typing import Annotated, Literal

from msgspec import Meta

from seqflock.errors import UserError
from seqflock.settings.checked import Checked

Format = Literal["json", "avro", "protobuf"]

_URL = re.compile(r"https?://(?:[\w.-]+|\[[\da-fA-F:]+\])(?::\d{1,5})?(?:/[^\s?#]*)?")


class Framing(Checked, kw_only=True, frozen=True):
    format: Annotated[Format, Meta(description="The format of a topic's records.")] = "json"
    schema_registry: Annotated[str | None, Meta(description="The URL of a Confluent schema registry.")] = None
    schema: Annotated[str | None, Meta(description="A schema file, for records without a registry.")] = None
    schema_message: Annotated[str | None, Meta(description="Which message of a Protobuf schema file is sent.")] = None

    def __post_init__(self) -> None:
        # These messages do not repeat the URL, which may hold a secret.
        if any("@" in url for url in self.registry_urls):
            raise UserError(
                "schema_registry holds no credentials: set SEQFLOCK_REGISTRY_USERNAME and SEQFLOCK_REGISTRY_PASSWORD"
            )
        if not all(_URL.fullmatch(url) for url in self.registry_urls):
            raise UserError("schema_registry is http://HOST:PORT or https://HOST:PORT, or several with commas between")
        if self.schema and self.schema_registry:
            raise UserError("give schema_registry or schema, not both")
        if self.format == "json" and self.schema:
            raise UserError("schema is for Avro and Protobuf: set format to avro or protobuf")
        if self.format != "json" and not (self.schema or self.schema_registry):
            raise UserError(f"format {self.format} needs schema_registry URL or schema FILE")
        if self.schema_message and not (self.format == "protobuf" and self.schema):
            raise UserError("schema_message goes with format protobuf and a schema file")

    @property
    def registry_urls(self) -> list[str]:
        return [url.strip().rstrip("/") for url in self.schema_registry.split(",")] if self.schema_registry else []
