"""A small loopback server of the schema registry's documented REST API, and Confluent's serialisers set up for it."""

import json
import re
import ssl
import threading
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import parse_qs, unquote, urlsplit

from confluent_kafka.schema_registry import SchemaRegistryClient
from confluent_kafka.schema_registry.avro import AvroSerializer
from confluent_kafka.serialization import MessageField, SerializationContext

PAGE = 3  # The most entries in one answer to GET /schemas. The real limit is 1,000 by default.
DEVICE_SCHEMA = {
    "type": "record",
    "name": "Reading",
    "fields": [
        {"name": "device_id", "type": "string"},
        {"name": "site", "type": "string"},
        {"name": "ts", "type": {"type": "long", "logicalType": "timestamp-millis"}},
        {"name": "vibration", "type": "double"},
        {"name": "temp", "type": "double"},
        {"name": "kind", "type": "string"},
    ],
}


class Registry:
    """Change its attributes to make it misbehave."""

    def __init__(self, first_id=1):
        self.url = None
        self.first_id = first_id
        self.schemas = []  # In order of id.
        self.subjects = {}  # The ids of each subject's versions.
        self.requests = []
        self.authorization = None  # The header that it asks for.
        self.failures = []  # HTTP statuses with which it answers the next requests.
        self.lists_schemas = True

    def register(self, subject, schema, kind="AVRO", references=()):
        text = schema if isinstance(schema, str) else json.dumps(schema)
        stored = {"schema": text} | ({} if kind == "AVRO" else {"schemaType": kind})
        stored |= {"references": list(references)} if references else {}
        if stored not in self.schemas:
            self.schemas.append(stored)
        schema_id = self.first_id + self.schemas.index(stored)
        if schema_id not in self.subjects.setdefault(subject, []):
            self.subjects[subject].append(schema_id)
        return schema_id

    def writer(self, serializer, schema, topic="events", **settings):
        """A function from a value to its record, by one of Confluent's serialisers."""
        client = SchemaRegistryClient({"url": self.url})
        if serializer is AvroSerializer:
            write = serializer(client, json.dumps(schema) if isinstance(schema, dict) else schema, conf=settings)
        else:
            write = serializer(schema, client, conf=settings)
        context = SerializationContext(topic, MessageField.VALUE)
        return lambda value: write(value, context)

    def avro_writer(self, schema=DEVICE_SCHEMA, topic="events"):
        return self.writer(AvroSerializer, schema, topic)

    def answer(self, method, path, query, body, authorization):
        self.requests.append(path)
        if self.failures:
            status = self.failures.pop(0)
            return status, {"error_code": status, "message": "Failed"}
        if self.authorization not in (None, authorization):
            return 401, {"error_code": 401, "message": "Unauthorized"}
        if match := re.fullmatch(r"/schemas/ids/(\d+)", path):
            at = int(match[1]) - self.first_id
            return (200, self.schemas[at]) if 0 <= at < len(self.schemas) else _absent(40403, "Schema")
        if path == "/schemas" and self.lists_schemas:
            listed = [self._version(name, at + 1) for name, ids in self.subjects.items() for at in range(len(ids))]
            return 200, listed[int(query.get("offset", [0])[0]) :][:PAGE]
        if match := re.fullmatch(r"/subjects/([^/]+)(/versions)?(?:/(\d+))?", path):
            return self._answer_for_subject(unquote(match[1]), method == "POST" and match[2], match[3], body)
        return _absent(404, "Path")

    def _answer_for_subject(self, subject, registering, version, body):
        if registering:
            self.register(subject, body["schema"], body.get("schemaType", "AVRO"), body.get("references"))
        if subject not in self.subjects:
            return _absent(40401, "Subject")
        versions = [self._version(subject, at + 1) for at in range(len(self.subjects[subject]))]
        if version:
            return (200, versions[int(version) - 1]) if int(version) <= len(versions) else _absent(40402, "Version")
        same = [one for one in versions if one["schema"] == body["schema"]]
        return (200, same[-1]) if same else _absent(40403, "Schema")

    def _version(self, subject, version):
        schema_id = self.subjects[subject][version - 1]
        return self.schemas[schema_id - self.first_id] | {"subject": subject, "version": version, "id": schema_id}


def _absent(code, what):
    return 404, {"error_code": code, "message": f"{what} not found"}


@contextmanager
def local_registry(first_id=1, certificate=None):
    """With `certificate`, a PEM file that also holds the key, it speaks TLS."""
    registry = Registry(first_id)

    class Handler(BaseHTTPRequestHandler):
        def respond(self):
            url = urlsplit(self.path)
            body = json.loads(self.rfile.read(int(self.headers.get("Content-Length", 0))) or "null")
            login = self.headers.get("Authorization")
            status, answer = registry.answer(self.command, url.path, parse_qs(url.query), body, login)
            self.send_response(status)
            self.send_header("Content-Type", "application/vnd.schemaregistry.v1+json")
            self.end_headers()
            self.wfile.write(json.dumps(answer).encode())

        do_GET = do_POST = respond

        def log_message(self, *arguments):
            pass

    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        if certificate:
            context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
            context.load_cert_chain(certificate)
            server.socket = context.wrap_socket(server.socket, server_side=True)
        registry.url = f"{'https' if certificate else 'http'}://127.0.0.1:{server.server_port}"
        threading.Thread(target=server.serve_forever, args=[0.01], daemon=True).start()
        try:
            yield registry
        finally:
            server.shutdown()
