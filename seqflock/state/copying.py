"""Copying between a live struct and the schema that has the same fields."""

from typing import Any, TypeVar

import msgspec

T = TypeVar("T")


def converted(value: Any, kind: type[T]) -> T:
    """Field by field, by name, through lists, dicts and nested structs. A missing field is an error."""
    return msgspec.convert(value, kind, from_attributes=True)
