"""Schemas from a Confluent schema registry, by its REST API.

A registry that cannot answer raises RegistryError. Only its own word that a schema is absent counts against a record.
"""

import os
import ssl
import tempfile
import time
from collections.abc import Collection
from pathlib import Path
from typing import Any, NamedTuple, Self
from urllib.parse import quote

import msgspec
import requests
from msgspec import Struct

from seqflock.errors import UserError

PAUSES = (0.2, 0.5, 1, 2, 4, 8, 15)  # Seconds between tries.
TIMEOUT_SECONDS = 10
FEW_IDS = 8  # So many doubtful ids are asked for one by one. For more, the list of all ids is cheaper.
MAX_MISSES_WITHOUT_LIST = 100  # In one batch, from a registry that does not list its ids.
LIST_SECONDS = 60
MAX_NEW_IDS = 100_000  # Ids rise by one with each new schema, and by less than this in LIST_SECONDS.
_ABSENT = (40401, 40402, 40403)  # The registry's codes for an unknown subject, version and schema.
_NO_LIST = (400, 403, 404, 405, 501)  # HTTP statuses.


class RegistryError(UserError):
    """The registry is down, or refuses the login. It says nothing about the records."""


class Schema(NamedTuple):
    format: str  # "avro", "protobuf" or "json".
    text: str
    references: dict[str, str]  # Texts by name, each after those that it refers to.


class Login(Struct, frozen=True):
    username: str | None = None
    password: str | None = None
    token: str | None = None
    certificates: str | None = None  # As text, so that a cluster's machines need no copy of the file.

    def __repr__(self) -> str:
        return "Login()"

    @classmethod
    def from_environment(cls) -> Self:
        """Never from options, which `ps` shows."""
        username, password, token, ca_file = (
            os.environ.get(f"SEQFLOCK_REGISTRY_{name}") or None for name in ("USERNAME", "PASSWORD", "TOKEN", "CA_FILE")
        )
        if bool(username) != bool(password):
            raise UserError("SEQFLOCK_REGISTRY_USERNAME and SEQFLOCK_REGISTRY_PASSWORD go together")
        if token and username:
            raise UserError("set SEQFLOCK_REGISTRY_TOKEN or SEQFLOCK_REGISTRY_USERNAME, not both")
        token = token and token.strip()
        if token and not (token.isascii() and token.isprintable()):
            raise UserError("SEQFLOCK_REGISTRY_TOKEN must be one line of ASCII")
        return cls(username, password, token, _certificates(ca_file) if ca_file else None)

    def __call__(self, request: Any) -> Any:
        """Sign a request. This is how `requests` takes a login."""
        if self.token:
            request.headers["Authorization"] = f"Bearer {self.token}"
        elif self.username and self.password:
            requests.auth.HTTPBasicAuth(self.username.encode(), self.password.encode())(request)
        return request


def _certificates(path: str) -> str:
    try:
        ssl.create_default_context(cafile=path)
        return Path(path).read_text("latin-1")
    except OSError as error:
        cause = "it holds no PEM certificate" if isinstance(error, ssl.SSLError) else error.strerror
        raise UserError(f"SEQFLOCK_REGISTRY_CA_FILE is {path}: {cause}") from None


class _Reference(Struct):
    name: str
    subject: str
    version: int


class _Stored(Struct, rename="camel"):
    schema: str
    schema_type: str = "AVRO"
    references: list[_Reference] | None = None


class _Listed(Struct):
    id: int


class _Failure(Struct):
    error_code: int


class Registry:
    def __init__(self, urls: list[str], login: Login) -> None:
        if login.certificates and not all(url.startswith("https:") for url in urls):
            raise UserError("SEQFLOCK_REGISTRY_CA_FILE needs a schema_registry that starts with https://")
        self._urls = urls
        self._login = login
        self._misses = 0
        self._highest_id = 2**32
        self._listed_at = -float("inf")

    def check(self) -> None:
        """Raise RegistryError now, with one try, if the registry cannot be used."""
        self._get("schemas/ids/1", _Stored, patient=False, absent_if=[403])  # That schema may be someone else's.

    def schemas(self, ids: Collection[int]) -> dict[int, Schema]:
        """Those of the ids that the registry knows. An unknown one is not remembered: it may be registered next.

        Any bytes that start with a zero look like an id, so garbage can bring a new one in each record.
        """
        # 1. Drop ids far above any in a recent list.
        list_is_recent = time.monotonic() - self._listed_at < LIST_SECONDS
        if list_is_recent:
            ids = [schema_id for schema_id in ids if schema_id <= self._highest_id + MAX_NEW_IDS]

        # 2. If many are in doubt, get the list.
        listed: set[int] = set()
        if len(ids) > FEW_IDS or (self._misses >= FEW_IDS and not list_is_recent):
            listed = self._all_ids()
            self._misses = 0
        if listed:
            self._highest_id = max(listed)
            self._listed_at = time.monotonic()

        # 3. Fetch the listed ones. A login may see only part of the list, so go on with the others until several
        # have proved unknown. Real ids are small and garbage mostly large, so the order is rising.
        found, misses = {}, 0
        for schema_id in sorted(ids, key=lambda schema_id: (schema_id not in listed, schema_id)):
            if schema := self._schema(schema_id):
                found[schema_id] = schema
            elif (misses := misses + 1) == (FEW_IDS if listed else MAX_MISSES_WITHOUT_LIST):
                break
        self._misses += misses
        return found

    def _all_ids(self) -> set[int]:
        """Empty if the registry keeps no list, or this login may not see it."""
        ids: set[int] = set()
        seen, previous = 0, None
        while True:
            page = self._get("schemas", list[_Listed], absent_if=_NO_LIST, deleted="true", offset=seen)
            if not page or page == previous:  # Some registries ignore the offset.
                return ids
            ids.update(entry.id for entry in page)
            seen += len(page)
            previous = page

    def _schema(self, schema_id: int) -> Schema | None:
        if schema_id >= 2**31:  # The registry's ids are Java's ints.
            return None
        stored = self._get(f"schemas/ids/{schema_id}", _Stored, format="serialized")
        if stored is None:
            return None
        references: dict[str, str] = {}
        self._add_references(stored, references, set())
        return Schema(stored.schema_type.lower(), stored.schema, references)

    def _add_references(self, stored: _Stored, texts: dict[str, str], visited: set[str]) -> None:
        """One that is absent is left out. Parsing the schema then names it, unless it is built in."""
        for reference in stored.references or []:
            if reference.name not in visited:
                visited.add(reference.name)
                path = f"subjects/{quote(reference.subject, safe='')}/versions/{reference.version}"
                if referred := self._get(path, _Stored, format="serialized", deleted="true"):
                    self._add_references(referred, texts, visited)
                    texts[reference.name] = referred.schema

    def _get(self, path: str, kind: Any, patient: bool = True, absent_if: Collection[int] = (), **query: Any) -> Any:
        """The answer as `kind`. None if the registry has no such thing, or gives a status in `absent_if`."""
        for pause in [0, *PAUSES] if patient else [0]:
            time.sleep(pause)
            for url in self._urls:
                try:
                    response = self._request(f"{url}/{path}", query)
                    if response.ok:
                        return msgspec.json.decode(response.content, type=kind)
                    if response.status_code in absent_if or _says_absent(response):
                        return None
                    fault = _refusal(response.status_code)
                except requests.exceptions.SSLError:
                    fault = "fails the TLS handshake: check https://, the host's name and SEQFLOCK_REGISTRY_CA_FILE"
                except requests.RequestException as error:
                    fault = f"does not answer ({type(error).__name__})"
                except msgspec.DecodeError:
                    fault = "does not answer as a schema registry does: check the URL"
        raise RegistryError(f"the schema registry at {', '.join(self._urls)} {fault}")

    def _request(self, url: str, query: dict[str, Any]) -> Any:
        with tempfile.NamedTemporaryFile(buffering=0) as ca_file:  # `requests` takes certificates only as a file.
            ca_file.write((self._login.certificates or "").encode("latin-1"))
            verify = ca_file.name if self._login.certificates else True
            return requests.get(url, query, auth=self._login, verify=verify, timeout=TIMEOUT_SECONDS)


def _says_absent(response: Any) -> bool:
    """A 404 alone is not enough: a proxy or a wrong URL gives that too."""
    return response.status_code == 404 and msgspec.json.decode(response.content, type=_Failure).error_code in _ABSENT


def _refusal(status: int) -> str:
    if status in (401, 403):
        return (
            f"refuses the login (HTTP {status}): check SEQFLOCK_REGISTRY_USERNAME and SEQFLOCK_REGISTRY_PASSWORD, "
            "or SEQFLOCK_REGISTRY_TOKEN"
        )
    return f"answers with HTTP {status}" + (": check the URL" if status == 404 else "")
