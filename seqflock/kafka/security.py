"""TLS and SASL, set once for kafka-python and for Flink's Java client."""

import os
import tomllib
from pathlib import Path
from typing import Any, Literal, Self

import msgspec

from seqflock.errors import UserError

_SHADED = "org.apache.flink.kafka.shaded.org.apache.kafka.common.security"


class Security(msgspec.Struct, frozen=True, forbid_unknown_fields=True):
    security_protocol: Literal["PLAINTEXT", "SSL", "SASL_PLAINTEXT", "SASL_SSL"] = "PLAINTEXT"
    sasl_mechanism: Literal["PLAIN", "SCRAM-SHA-256", "SCRAM-SHA-512"] = "PLAIN"
    username: str | None = None
    password: str | None = None
    ca_file: str | None = None
    cert_file: str | None = None
    key_file: str | None = None

    def __repr__(self) -> str:
        return f"Security({self.security_protocol})"

    @classmethod
    def load(cls, path: Path | None) -> Self:
        """From a TOML file, overridden by SEQFLOCK_KAFKA_* variables. Never from options, which `ps` shows."""
        try:
            values = tomllib.loads(path.read_text(encoding="utf-8-sig")) if path else {}
            for name in cls.__struct_fields__:
                if value := os.environ.get(f"SEQFLOCK_KAFKA_{name.upper()}"):
                    values[name] = value
            security = msgspec.convert(values, cls)
        except (tomllib.TOMLDecodeError, msgspec.ValidationError, UnicodeDecodeError) as error:
            raise UserError(f"bad Kafka security setting: {error}".replace("$.", "")) from None
        if security.uses_sasl != bool(security.username and security.password):
            raise UserError("a username and password go together with security_protocol SASL_SSL or SASL_PLAINTEXT")
        files = [file for file in (security.ca_file, security.cert_file, security.key_file) if file]
        if files and not security.security_protocol.endswith("SSL"):
            raise UserError("certificates need security_protocol SSL or SASL_SSL")
        if bool(security.cert_file) != bool(security.key_file):
            raise UserError("cert_file and key_file go together")
        for file in files:
            if not Path(file).is_file():
                raise UserError(f"{file}: no such file")
        return security

    @property
    def uses_sasl(self) -> bool:
        return self.security_protocol.startswith("SASL")

    def for_python(self) -> dict[str, Any]:
        return {
            "security_protocol": self.security_protocol,
            "sasl_mechanism": self.sasl_mechanism if self.uses_sasl else None,
            "sasl_plain_username": self.username,
            "sasl_plain_password": self.password,
            "ssl_cafile": self.ca_file,
            "ssl_certfile": self.cert_file,
            "ssl_keyfile": self.key_file,
        }

    def for_java(self) -> dict[str, str]:
        """Certificates travel as text, so that a cluster's machines need no copy of the files."""
        properties = {"security.protocol": str(self.security_protocol)}
        if self.username and self.password:
            module = "plain.PlainLoginModule" if self.sasl_mechanism == "PLAIN" else "scram.ScramLoginModule"
            login = f"username={_quoted(self.username)} password={_quoted(self.password)}"
            properties |= {
                "sasl.mechanism": self.sasl_mechanism,
                "sasl.jaas.config": f"{_SHADED}.{module} required {login};",
            }
        if self.ca_file:
            properties |= {"ssl.truststore.type": "PEM", "ssl.truststore.certificates": Path(self.ca_file).read_text()}
        if self.cert_file and self.key_file:
            properties |= {
                "ssl.keystore.type": "PEM",
                "ssl.keystore.certificate.chain": Path(self.cert_file).read_text(),
                "ssl.keystore.key": Path(self.key_file).read_text(),
            }
        return properties


def _quoted(text: str) -> str:
    escapes = {"\\": "\\\\", '"': '\\"', "\n": "\\n", "\r": "\\r"}
    return f'"{text.translate(str.maketrans(escapes))}"'
