"""The base of all settings: built from plain values, with an error that names a bad one."""

from collections.abc import Mapping
from typing import Any, Self

import msgspec
from msgspec import Struct

from seqflock.errors import UserError


class Checked(Struct, kw_only=True, frozen=True, forbid_unknown_fields=True):
    @classmethod
    def checked(cls, values: Mapping[str, Any]) -> Self:
        """Build from plain values. The ValueError for a bad one names it."""
        try:
            return msgspec.convert(msgspec.to_builtins(values, enc_hook=lambda value: value.tolist()), cls)
        except (msgspec.ValidationError, AttributeError) as error:
            raise UserError(f"bad setting: {error}".replace("$.", "")) from None
