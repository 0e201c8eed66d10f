"""Further servers for the tests, all on loopback: SeaweedFS for S3, and a small issuer of OAuth tokens."""

import base64
import json
import threading
import time
from contextlib import contextmanager, suppress
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import parse_qs

import psutil
from joserfc import jwt
from joserfc.jwk import RSAKey
from pyarrow.fs import S3FileSystem

from seqflock.kafka.java import LOOPBACK, child, free_port
from tests.integration.harness import wait_until

S3_SECRET = "s3-hunter2secret"


@contextmanager
def s3_server(folder):
    credentials = {"accessKey": "tester", "secretKey": S3_SECRET}
    identity = {"name": "tester", "credentials": [credentials], "actions": ["Admin", "Read", "Write", "List"]}
    (folder / "s3.json").write_text(json.dumps({"identities": [identity]}))
    ports = {
        f"{part}.port{kind}": free_port() for part in ("master", "volume", "filer", "s3") for kind in ("", ".grpc")
    }
    settings = ports | {
        "dir": folder,
        "ip": LOOPBACK,
        "ip.bind": LOOPBACK,
        "master.telemetry": "false",
        "master.raftHashicorp": "true",  # It elects itself at once.
        "master.electionTimeout": "1s",
        "master.volumeSizeLimitMB": 64,
        "volume.max": 100,
        "volume.minFreeSpace": "10MiB",
        "s3": "true",
        "s3.config": folder / "s3.json",
        "s3.port.iceberg": 0,
    }
    command = ["weed", "server", *(f"-{name}={value}" for name, value in settings.items())]
    endpoint = f"http://{LOOPBACK}:{ports['s3.port']}"
    with (folder / "weed.log").open("wb") as log, child(command, log, patience=0) as process:
        server = psutil.Process(process.pid)
        wait_until(lambda: any(one.laddr.port == ports["s3.port"] for one in server.net_connections()))
        files = S3FileSystem(
            access_key="tester",
            secret_key=S3_SECRET,
            endpoint_override=endpoint,
            region="us-east-1",
            allow_bucket_creation=True,
        )

        def takes_files():
            with suppress(OSError):
                files.create_dir("bucket")
                with files.open_output_stream("bucket/probe") as file:
                    return file.write(b"probe")

        wait_until(takes_files)
        yield {"AWS_ENDPOINT_URL": endpoint, "AWS_ACCESS_KEY_ID": "tester", "AWS_SECRET_ACCESS_KEY": S3_SECRET}


@contextmanager
def token_issuer(client, secret):
    """OAuth's client credentials grant at /token, and the key that signs its tokens at /keys. Yields the base URL."""
    key = RSAKey.generate_key(2048, {"kid": "only", "alg": "RS256", "use": "sig"})
    login = "Basic " + base64.b64encode(f"{client}:{secret}".encode()).decode()

    class Handler(BaseHTTPRequestHandler):
        def do_GET(self):
            self.answer(200, {"keys": [key.as_dict(private=False)]})

        def do_POST(self):
            form = parse_qs(self.rfile.read(int(self.headers["Content-Length"])).decode())
            if self.headers["Authorization"] != login:
                return self.answer(401, {"error": "invalid_client"})
            if form != {"grant_type": ["client_credentials"], "scope": ["kafka"]}:
                return self.answer(400, {"error": "invalid_request"})
            claims = {"sub": client, "aud": "kafka", "scope": "kafka", "iat": int(time.time())}
            token = jwt.encode({"alg": "RS256", "kid": "only"}, claims | {"exp": claims["iat"] + 600}, key)
            return self.answer(200, {"access_token": token, "token_type": "Bearer", "expires_in": 600})

        def answer(self, status, body):
            data = json.dumps(body).encode()
            self.send_response(status)
            self.send_header("Content-Length", str(len(data)))
            self.end_headers()
            self.wfile.write(data)

        def log_message(self, *_):
            pass

    with ThreadingHTTPServer((LOOPBACK, 0), Handler) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        try:
            yield f"http://{LOOPBACK}:{server.server_port}"
        finally:
            server.shutdown()
