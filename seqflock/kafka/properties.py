"""Client properties from files, options and the environment, brought to one set of names.

Those are Kafka's own, and librdkafka's for what Java packs into `sasl.jaas.config` or a key store.
"""

import os
import re
import tomllib
from collections.abc import Mapping, Sequence
from pathlib import Path

from seqflock.errors import UserError

# The names in a TOML file. In capitals after SEQFLOCK_KAFKA_, they are variables too.
SHORT_NAMES = {
    "security_protocol": "security.protocol",
    "sasl_mechanism": "sasl.mechanism",
    "username": "sasl.username",
    "password": "sasl.password",
    "token_url": "sasl.oauthbearer.token.endpoint.url",
    "scope": "sasl.oauthbearer.scope",
    "ca_file": "ssl.ca.location",
    "cert_file": "ssl.certificate.location",
    "key_file": "ssl.key.location",
}
_PROPERTIES_SUFFIXES = (".properties", ".config")
_SYNONYMS = {
    "sasl.mechanisms": "sasl.mechanism",
    "sasl.oauthbearer.client.id": "sasl.username",
    "sasl.oauthbearer.client.secret": "sasl.password",
    "sasl.oauthbearer.client.credentials.client.id": "sasl.username",
    "sasl.oauthbearer.client.credentials.client.secret": "sasl.password",
    "ssl.ca.pem": "ssl.truststore.certificates",
    "ssl.certificate.pem": "ssl.keystore.certificate.chain",
    "ssl.key.pem": "ssl.keystore.key",
}
_JAAS_OPTIONS = {
    "username": "sasl.username",
    "password": "sasl.password",
    "clientId": "sasl.username",
    "clientSecret": "sasl.password",
    "scope": "sasl.oauthbearer.scope",
}
_JAAS_OPTION = re.compile(r"""([\w.]+)\s*=\s*(?:"((?:[^"\\]|\\.)*)"|'((?:[^'\\]|\\.)*)'|([^\s;"']+))""")
_JAAS = re.compile(
    rf"\s*[\w.]+\.(?:Plain|Scram|OAuthBearer)LoginModule\s+required((?:\s+{_JAAS_OPTION.pattern})*)[\s;]*"
)


def gather(path: Path | None, options: Sequence[str] = ()) -> dict[str, str]:
    """Variables win over the file, and options over both. No error quotes a value, as it may be a secret."""
    variables = {name: os.environ.get(f"SEQFLOCK_KAFKA_{short.upper()}") for short, name in SHORT_NAMES.items()}
    if not all("=" in option for option in options):
        raise UserError("--kafka-property takes KEY=VALUE")
    given = {name.strip(): value for name, _, value in (option.partition("=") for option in options)}
    properties = _renamed(_read_file(path)) if path else {}
    properties |= {name: value for name, value in variables.items() if value}
    return properties | _renamed(given)


def _read_file(path: Path) -> dict[str, str]:
    try:
        text = path.read_text(encoding="utf-8-sig")
        is_java = path.suffix.lower() in _PROPERTIES_SUFFIXES
        return _read_properties(text) if is_java else _flattened(tomllib.loads(text))
    except tomllib.TOMLDecodeError as error:
        raise UserError(
            f"{path} is not TOML ({error}). If it is in Java's format, end its name with .properties"
        ) from None
    except ValueError as error:
        raise UserError(f"{path} is not UTF-8 text with valid escapes ({type(error).__name__})") from None


def _read_properties(text: str) -> dict[str, str]:
    import javaproperties

    return {name: value.strip() for name, value in javaproperties.loads(text).items()}


def _flattened(table: Mapping[str, object], prefix: str = "") -> dict[str, str]:
    """TOML reads `client.id = "a"` as a table in a table."""
    flat: dict[str, str] = {}
    for name, value in table.items():
        if isinstance(value, dict):
            flat |= _flattened(value, f"{prefix}{name}.")
        else:
            flat[prefix + name] = str(value).lower() if isinstance(value, bool) else str(value)
    return flat


def _renamed(properties: Mapping[str, str]) -> dict[str, str]:
    renamed = {(SHORT_NAMES | _SYNONYMS).get(name, name): value for name, value in properties.items()}
    for name in renamed:
        if not re.fullmatch(r"[\w-]+(\.[\w-]+)+|acks|retries", name):
            # A name with no dot may be a piece of a password that ran over a line's end.
            shown = f"{name!r} is" if re.fullmatch("[a-z_]{1,24}", name) else "a line is"
            raise UserError(f"bad Kafka setting: {shown} neither a client property nor one of {', '.join(SHORT_NAMES)}")
    if "sasl.jaas.config" in renamed:
        renamed |= _login(renamed.pop("sasl.jaas.config"))
    return renamed


def _login(jaas: str) -> dict[str, str]:
    """What a JAAS line says, for the clients that are not Java's."""
    match = _JAAS.fullmatch(jaas)
    if not match:
        raise UserError(
            "sasl.jaas.config must be one PlainLoginModule, ScramLoginModule or OAuthBearerLoginModule, "
            'then `required`, then options such as username="..."'
        )
    login, extensions = {}, []
    for name, *spellings in _JAAS_OPTION.findall(match[1]):
        value = re.sub(r"\\(.)", lambda escape: {"n": "\n", "r": "\r"}.get(escape[1], escape[1]), "".join(spellings))
        if name.startswith("extension_"):
            extensions.append(f"{name.removeprefix('extension_')}={value}")
        elif name in _JAAS_OPTIONS:
            login[_JAAS_OPTIONS[name]] = value
        else:
            raise UserError(f"sasl.jaas.config may have the options {', '.join(_JAAS_OPTIONS)} and extension_NAME")
    if extensions:
        login["sasl.oauthbearer.extensions"] = ",".join(extensions)
    return login
