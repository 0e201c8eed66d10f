"""How to connect to Kafka: TLS, SASL and other client properties, set once for kafka-python and for Flink."""

import re
import ssl
import tempfile
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any, Literal, Self

import msgspec

from seqflock.errors import UserError
from seqflock.kafka.properties import gather

SHADED = "org.apache.flink.kafka.shaded."  # Flink's connector holds Kafka's classes under this prefix.
_LOGIN_MODULES = {
    "PLAIN": "plain.PlainLoginModule",
    "SCRAM-SHA-256": "scram.ScramLoginModule",
    "SCRAM-SHA-512": "scram.ScramLoginModule",
    "OAUTHBEARER": "oauthbearer.OAuthBearerLoginModule",
}
_FIELDS = {
    "security.protocol": "security_protocol",
    "sasl.mechanism": "sasl_mechanism",
    "sasl.username": "username",
    "sasl.password": "password",
    "sasl.oauthbearer.token.endpoint.url": "token_url",
    "sasl.oauthbearer.scope": "scope",
    "ssl.truststore.certificates": "authority",
    "ssl.keystore.certificate.chain": "certificate",
    "ssl.keystore.key": "key",
    "ssl.key.password": "key_password",
    "bootstrap.servers": "servers",
    "group.id": "group",
    "transaction.timeout.ms": "transaction_timeout_ms",
    "schema.registry.url": "registry_url",
    "basic.auth.user.info": "registry_login",
    "schema.registry.basic.auth.user.info": "registry_login",
}
_PEM_FILES = {
    "ssl.ca.location": "ssl.truststore.certificates",
    "ssl.truststore.location": "ssl.truststore.certificates",
    "ssl.certificate.location": "ssl.keystore.certificate.chain",
    "ssl.key.location": "ssl.keystore.key",
}
# Each is set here or by the job, and may be given only with a value that says the same.
_SETTLED = {
    "acks": "all|-1",
    "enable.idempotence": "true",
    "isolation.level": "read_committed",
    "enable.auto.commit": "false",
    "ssl.truststore.type": "PEM",
    "ssl.keystore.type": "PEM",
    "sasl.oauthbearer.method": "oidc",
    "sasl.login.callback.handler.class": r"[\w.]+\.OAuthBearerLoginCallbackHandler",
    "basic.auth.credentials.source": "USER_INFO",
}
_PEM_ONLY = "give PEM files instead, as ca_file, cert_file and key_file"
_REFUSED = {
    "auto.offset.reset": "--from says where to start",
    "transactional.id": "the job names its own transactions",
    "ssl.keystore.location": _PEM_ONLY,
    **dict.fromkeys(["key.serializer", "value.serializer"], "results are JSON"),
    **dict.fromkeys(["key.deserializer", "value.deserializer"], "--format says how to read records"),
}


class Security(msgspec.Struct, frozen=True):
    """Certificates are held as text, so that a cluster's machines need no copy of the files."""

    security_protocol: Literal["PLAINTEXT", "SSL", "SASL_PLAINTEXT", "SASL_SSL"] = "PLAINTEXT"
    sasl_mechanism: Literal["PLAIN", "SCRAM-SHA-256", "SCRAM-SHA-512", "OAUTHBEARER"] = "PLAIN"
    username: str | None = None  # Under OAUTHBEARER, these two are the client's id and secret.
    password: str | None = None
    token_url: str | None = None
    scope: str | None = None
    extensions: dict[str, str] = {}
    authority: str | None = None
    certificate: str | None = None
    key: str | None = None
    key_password: str | None = None
    servers: str = ""  # For a place that names none.
    group: str | None = None
    transaction_timeout_ms: int | None = None
    registry_url: str | None = None  # Confluent hands these two out in the same file.
    registry_login: str | None = None
    others: dict[str, str] = {}  # Passed on as they are.

    def __repr__(self) -> str:
        return f"Security({self.security_protocol})"

    @classmethod
    def load(cls, path: Path | None, options: Sequence[str] = ()) -> Self:
        """From a TOML or .properties file, SEQFLOCK_KAFKA_* variables, and options of the form KEY=VALUE."""
        properties = gather(path, options)
        for location, content in _PEM_FILES.items():
            if location in properties:
                properties[content] = _read_pem(Path(properties.pop(location)))
        _drop_settled(properties)
        values: dict[str, Any] = {field: properties.pop(name) for name, field in _FIELDS.items() if name in properties}
        for field in values.keys() & {"security_protocol", "sasl_mechanism"}:
            values[field] = values[field].upper()
        extensions = re.findall(r"(\w+)=([^,]*)", properties.pop("sasl.oauthbearer.extensions", ""))
        try:
            security = msgspec.convert(
                values | {"extensions": dict(extensions), "others": properties}, cls, strict=False
            )
        except msgspec.ValidationError as error:
            raise UserError(f"bad Kafka security setting: {error}".replace("$.", "")) from None
        security._check()
        return security

    def _check(self) -> None:
        if self.uses_sasl != bool(self.username and self.password):
            raise UserError("a username and password go together with security_protocol SASL_SSL or SASL_PLAINTEXT")
        if (self.uses_sasl and self.sasl_mechanism == "OAUTHBEARER") != bool(self.token_url):
            raise UserError("token_url goes together with sasl_mechanism OAUTHBEARER")
        if self.token_url and not re.fullmatch(r"https?://[^@\s]+", self.token_url):
            raise UserError(
                "token_url is an http or https URL, with the client's id and secret in username and password"
            )
        if (self.scope or self.extensions) and not self.token_url:
            raise UserError("a scope and extensions need sasl_mechanism OAUTHBEARER")
        if (self.authority or self.certificate) and not self.uses_tls:
            raise UserError("certificates need security_protocol SSL or SASL_SSL")
        if bool(self.certificate) != bool(self.key):
            raise UserError("cert_file and key_file go together")

    @property
    def uses_sasl(self) -> bool:
        return self.security_protocol.startswith("SASL")

    @property
    def uses_tls(self) -> bool:
        return self.security_protocol.endswith("SSL")

    def for_python(self, defaults: Mapping[str, Any]) -> dict[str, Any]:
        """Keywords for a client of kafka-python that has these defaults. Properties that it lacks are for Flink's."""
        keywords: dict[str, Any] = {}
        for name, value in self.others.items():
            keyword = name.replace(".", "_")
            if keyword in defaults and not keyword.startswith(("sasl_", "ssl_")):
                keywords[keyword] = {"true": True, "false": False, "none": None}.get(value, value)
                if re.fullmatch(r"-?\d+", value) and not isinstance(defaults[keyword], str):
                    keywords[keyword] = int(value)
        keywords["security_protocol"] = self.security_protocol
        if self.uses_tls:
            keywords["ssl_context"] = self._tls_context()
        if self.uses_sasl:
            keywords["sasl_mechanism"] = self.sasl_mechanism
            keywords |= {"sasl_plain_username": self.username, "sasl_plain_password": self.password}
        if self.token_url:
            from seqflock.kafka.oauth import token_provider

            keywords["sasl_oauth_token_provider"] = token_provider(self)
        return keywords

    def _tls_context(self) -> ssl.SSLContext:
        context = ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
        context.check_hostname = self.others.get("ssl.endpoint.identification.algorithm") != ""
        if self.authority:
            context.load_verify_locations(cadata=self.authority)
        else:
            context.load_default_certs()
        if self.certificate:
            with tempfile.NamedTemporaryFile("w") as file:  # OpenSSL reads a key only from a file.
                file.write(f"{self.key}\n{self.certificate}\n")
                file.flush()
                context.load_cert_chain(file.name, password=self.key_password or "")
        return context

    def for_java(self) -> dict[str, str]:
        properties = {
            name: value.replace("org.apache.kafka.", f"{SHADED}org.apache.kafka.")
            for name, value in self.others.items()
        }
        properties["security.protocol"] = self.security_protocol
        if self.uses_sasl:
            properties |= self._java_login()
        if self.authority:
            properties |= {"ssl.truststore.type": "PEM", "ssl.truststore.certificates": self.authority}
        if self.certificate and self.key:
            properties["ssl.keystore.type"] = "PEM"
            properties |= {"ssl.keystore.certificate.chain": self.certificate, "ssl.keystore.key": self.key}
        if self.key_password:
            properties["ssl.key.password"] = self.key_password
        return properties

    def _java_login(self) -> dict[str, str]:
        package = f"{SHADED}org.apache.kafka.common.security"
        properties = {"sasl.mechanism": str(self.sasl_mechanism)}
        options = {"username": self.username, "password": self.password}
        if self.token_url:
            options = {"clientId": self.username, "clientSecret": self.password, "scope": self.scope}
            options |= {f"extension_{name}": value for name, value in self.extensions.items()}
            properties["sasl.oauthbearer.token.endpoint.url"] = self.token_url
            properties["sasl.login.callback.handler.class"] = f"{package}.oauthbearer.OAuthBearerLoginCallbackHandler"
        login = " ".join(f"{name}={_quoted(value)}" for name, value in options.items() if value)
        return properties | {"sasl.jaas.config": f"{package}.{_LOGIN_MODULES[self.sasl_mechanism]} required {login};"}

    def java_options(self) -> list[str]:
        """Kafka's client fetches tokens only from a URL that its JVM allows."""
        return [f"-D{SHADED}org.apache.kafka.sasl.oauthbearer.allowed.urls={self.token_url}"] if self.token_url else []

    def secrets(self) -> list[str]:
        """What no message may show."""
        others = [value for name, value in self.others.items() if is_secret(name)]
        known = [self.password, self.key, self.key_password, self.registry_login, *others]
        return [spelling for secret in known if secret for spelling in (secret, _quoted(secret)[1:-1])]


def is_secret(name: str) -> bool:
    return bool(re.search(r"password|secret|jaas|user\.info|[.-]key(\.pem)?$|[.-]token$", name))


def _read_pem(path: Path) -> str:
    if not path.is_file():
        raise UserError(f"{path}: no such file")
    blocks = re.findall(rb"-----BEGIN [ -~\r\n]+?-----END [A-Z0-9 ]+-----", path.read_bytes())
    if not blocks:
        raise UserError(
            f"{path} is not in PEM: {_PEM_ONLY}. `keytool -list -rfc -keystore FILE` converts a trust store"
        )
    return b"\n".join(blocks).decode()


def _drop_settled(properties: dict[str, str]) -> None:
    for name, reason in _REFUSED.items():
        if name in properties:
            raise UserError(f"leave out the Kafka property {name}: {reason}")
    for name, allowed in _SETTLED.items():
        if name in properties and not re.fullmatch(allowed, properties.pop(name), re.IGNORECASE):
            raise UserError(f"leave out the Kafka property {name}: seqflock depends on its own value for it")


def _quoted(text: str) -> str:
    escapes = {"\\": "\\\\", '"': '\\"', "\n": "\\n", "\r": "\\r"}
    return f'"{text.translate(str.maketrans(escapes))}"'
