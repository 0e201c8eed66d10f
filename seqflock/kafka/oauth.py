"""Tokens for OAUTHBEARER, by OAuth's client credentials grant. Flink's Java client fetches its own."""

import time
from typing import TYPE_CHECKING

import requests
from kafka.net.sasl.oauth import AbstractTokenProvider

from seqflock.errors import UserError

if TYPE_CHECKING:
    from seqflock.kafka.security import Security

_providers: list["TokenProvider"] = []


class TokenProvider(AbstractTokenProvider):
    def __init__(self, security: "Security") -> None:
        self.security = security
        self._token = ""
        self._renew_at = 0.0

    def token(self) -> str:
        if time.time() >= self._renew_at:
            self._fetch()
        return self._token

    def extensions(self) -> dict[str, str]:
        return self.security.extensions

    def _fetch(self) -> None:
        security = self.security
        try:
            response = requests.post(
                str(security.token_url),
                data={"grant_type": "client_credentials", "scope": security.scope},
                auth=(str(security.username).encode(), str(security.password).encode()),
                timeout=(5, 30),
            )
            response.raise_for_status()
            answer = response.json()
            self._token = answer["access_token"]
        except (requests.RequestException, KeyError) as error:
            cause = (
                f"HTTP {error.response.status_code}" if isinstance(error, requests.HTTPError) else type(error).__name__
            )
            raise UserError(f"no token came from token_url ({cause}): check it, and the client's credentials") from None
        self._renew_at = time.time() + float(answer.get("expires_in", 60)) / 2


def token_provider(security: "Security") -> TokenProvider:
    """One for all of a process's clients, with a token in hand: a failure while connecting would lose its cause."""
    provider = next((one for one in _providers if one.security == security), None)
    if provider is None:
        provider = TokenProvider(security)
        _providers.append(provider)
    provider.token()
    return provider
