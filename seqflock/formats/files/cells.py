"""What the text in a table's cell is."""

import re
from collections.abc import Iterable, Sequence
from typing import Any

import numpy as np

from seqflock.errors import UserError

MISSING = ("", "?", "na", "n/a", "nan", "null", "none", "#n/a")

_NUMBER = re.compile(r"[-+]?(\d[\d.,]*|[.,]\d+)(e[-+]?\d+)?|[-+]?inf", re.IGNORECASE)
_DATE = re.compile(r"\d{1,4}([-/.])\d{1,2}\1\d{1,4}([ T].*)?|\d{4}-\d\d|\d+:\d\d(:\d\d)?([.,]\d+)?")
_THOUSANDS = re.compile(r"[-+]?[1-9]\d{0,2}([.,]\d{3})+")


def kind_of(cell: Any) -> str:
    """One of "missing", "number", "date" and "text"."""
    text = "" if cell is None else str(cell).strip()
    if text.lower() in MISSING:
        return "missing"
    return "date" if _DATE.fullmatch(text) else "number" if _NUMBER.fullmatch(text) else "text"


def has_decimal_commas(cells: Iterable[str], delimiter: str, stated: str) -> bool:
    if stated != "auto":
        return stated == "comma"
    numbers = [cell.strip() for cell in cells if kind_of(cell) == "number"]
    marked = [number for number in numbers if "," in number or "." in number]
    with_commas = any("," in number for number in marked)
    if (with_commas or delimiter == ";") and marked and all(map(_THOUSANDS.fullmatch, marked)):
        raise UserError(
            f"{marked[0]!r} could hold a decimal mark or a thousands separator: "
            "set --decimal comma or --decimal point, or save the numbers without separators"
        )
    return with_commas and not any("." in number for number in marked)


def numbers(cells: Sequence[Any], decimal_commas: bool = False) -> np.ndarray:
    """The cells as floats, with NaN for missing ones."""
    if not decimal_commas:
        try:
            return np.array(cells, np.float64)
        except (ValueError, TypeError):
            pass
    return np.array([_number(cell, decimal_commas) for cell in cells])


def _number(cell: Any, decimal_commas: bool) -> float:
    text = "" if cell is None else str(cell).strip()
    try:
        return (
            np.nan
            if text.lower() in MISSING
            else float(text.replace(".", "?").replace(",", ".") if decimal_commas else text)
        )
    except ValueError:
        raise not_a_number(text) from None


def not_a_number(text: str) -> UserError:
    if _NUMBER.fullmatch(text.replace(" ", "")):
        return UserError(f"{text!r} is not a plain number: remove thousands separators, or set --decimal")
    return UserError(f"{text[:40]!r} is not a number")


def as_label(cell: Any) -> str | None:
    """Whole numbers lose their decimals, as UCR's files write class 2 as 2.0000000e+00."""
    text = "" if cell is None else str(cell).strip()
    if re.fullmatch(r"[-+]?\d+[.,]\d+([eE][-+]?\d+)?", text) and float(text.replace(",", ".")).is_integer():
        return str(int(float(text.replace(",", "."))))
    return text if text not in ("", "?") else None
