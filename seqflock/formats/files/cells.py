"""What the text in a table's cell is."""

import re
import unicodedata
from collections import Counter
from collections.abc import Iterable, Sequence
from typing import Any, NamedTuple, Self

import numpy as np

from seqflock.errors import UserError, keywords
from seqflock.settings import ReadOptions

MISSING = frozenset(["", "?", "na", "n/a", "nan", "null", "none", "#n/a", "unknown", "unavailable"])

CLOCK = re.compile(r"\d+:\d\d(:\d\d)?([.,]\d+)?( ?[ap]m)?", re.IGNORECASE)
_DIGITS = r"[-+]?(?:\d[\d.,]*|[.,]\d+)(?:e[-+]?\d+)?"
_NUMBER = re.compile(rf"{_DIGITS}|[-+]?inf", re.IGNORECASE)
_QUANTITY = re.compile(rf"([$€£]?)({_DIGITS})(\s[^\s\d]\S{{0,7}}|[°%€]\S{{0,2}}|)", re.IGNORECASE)
_MONTH = r"(jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)[a-z]*"
_DAY = rf"\d{{1,4}}(?P<mark>[-/.])\d{{1,2}}(?P=mark)\d{{1,4}}|\d\d?[ -]?{_MONTH}[ -]?\d{{2,4}}|{_MONTH} \d\d?,? \d{{4}}"
_DATE = re.compile(rf"({_DAY})([ T,].*)?|\d{{4}}-\d\d|{_MONTH}[ -]\d{{4}}|{CLOCK.pattern}", re.IGNORECASE)
_MISSPELT_NUMBER = re.compile(r"\(\d[\d.,]*\)|\d[\d.,]*-|\u2212\d[\d.,]*|-?\d{1,3}([\s']\d{3})+([.,]\d+)?")
_THOUSANDS = re.compile(r"[-+]?[1-9]\d{0,2}([.,]\d{3})+")


def text_of(cell: Any) -> str:
    return "" if cell is None else str(cell).strip()


def as_name(cell: Any) -> str:
    """One spelling for what looks the same, as macOS and Windows compose accents differently."""
    return unicodedata.normalize("NFC", text_of(cell))


def kind_of(cell: Any) -> str:
    """One of "missing", "number", "date" and "text"."""
    text = text_of(cell)
    if text.lower() in MISSING:
        return "missing"
    return "date" if _DATE.fullmatch(text) else "number" if _NUMBER.fullmatch(text) else "text"


def column_kind(cells: Sequence[Any], missing: frozenset[str] = MISSING) -> str:
    """The kind of most cells. Numbers that carry a unit, as in "20 °C", are numbers."""
    present = [text for text in map(text_of, cells) if text.lower() not in missing][:50]
    if not present:
        return "missing"
    kinds = ("number" if _MISSPELT_NUMBER.fullmatch(text) else kind_of(text) for text in present)
    kind = Counter(kinds).most_common(1)[0][0]
    return "number" if kind == "text" and unit_of(present) else kind


def unit_of(cells: Iterable[Any]) -> str:
    """The commonest unit, if most cells carry one of a few."""
    units = Counter(_split_unit(text)[1] for text in map(text_of, cells) if text.lower() not in MISSING)
    without = units.pop("", 0)
    return units.most_common(1)[0][0] if units.total() > without and len(units) <= 3 else ""


def _split_unit(text: str) -> tuple[str, str]:
    match = _QUANTITY.fullmatch(text)
    return (match[2], match[1] + match[3].strip()) if match else (text, "")


def stated_missing(options: ReadOptions) -> frozenset[str]:
    return frozenset(code.strip().lower() for code in (options.missing or "").split(","))


class NumberStyle(NamedTuple):
    """How a table writes its readings."""

    decimal_commas: bool = False
    missing: frozenset[str] = MISSING
    codes: tuple[float, ...] = ()  # The spellings of a missing reading that are numbers, so that -99 matches -99.0.
    unit: str = ""

    @classmethod
    def of(cls, cells: Iterable[str], delimiter: str, options: ReadOptions) -> Self:
        stated = stated_missing(options)
        codes = tuple(float(code) for code in stated if re.fullmatch(r"[-+]?\d+(\.\d*)?(e[-+]?\d+)?|[-+]?inf", code))
        return cls(_has_decimal_commas(cells, delimiter, options.decimal), MISSING | stated, codes)

    def numbers(self, cells: Sequence[Any]) -> np.ndarray:
        """The cells as floats, with NaN for missing ones."""
        if not self.decimal_commas:
            try:
                return self.without_codes(np.array(cells, np.float64))
            except (ValueError, TypeError):
                pass
        return self.without_codes(np.array([self.number(cell) for cell in cells], np.float64))

    def without_codes(self, values: np.ndarray) -> np.ndarray:
        if not self.codes:
            return values
        with np.errstate(over="ignore"):
            codes = [*self.codes, *np.array(self.codes, np.float32)]  # A file may hold a code in single precision.
        return np.where(np.isin(values, codes), np.nan, values)

    def number(self, cell: Any) -> float:
        text = text_of(cell).replace("\N{MINUS SIGN}", "-")
        if text.lower() in self.missing:
            return np.nan
        digits, unit = _split_unit(text) if self.unit else (text, "")
        if unit not in ("", self.unit):
            raise UserError(f"{text!r} is not in {self.unit}, as other readings are: export them without units")
        try:
            return float(digits.replace(".", "?").replace(",", ".") if self.decimal_commas else digits)
        except ValueError:
            if _NUMBER.fullmatch(re.sub(r"[\s']", "", digits)):
                raise UserError(
                    f"{text!r} is not a plain number: remove thousands separators, or set `decimal`"
                ) from None
            raise UserError(f"{text[:40]!r} is not a number: if it marks a gap, add it to `missing`") from None


def _has_decimal_commas(cells: Iterable[str], delimiter: str, stated: str) -> bool:
    if stated != "auto":
        return stated == "comma"
    numbers = [digits for cell in cells if kind_of(digits := _split_unit(cell.strip())[0]) == "number"]
    marked = [number for number in numbers if "," in number or "." in number]
    with_commas = any("," in number for number in marked)
    if (with_commas or delimiter == ";") and marked and all(map(_THOUSANDS.fullmatch, marked)):
        raise UserError(
            f"{marked[0]!r} could hold a decimal mark or a thousands separator: "
            f"set {keywords(decimal='comma' if with_commas else 'point')} if it is a decimal mark, "
            "or save the numbers without separators"
        )
    return with_commas and not any("." in number for number in marked)


def as_label(cell: Any) -> str | None:
    """Whole numbers lose their decimals, as UCR's files write class 2 as 2.0000000e+00."""
    text = as_name(cell)
    if re.fullmatch(r"[-+]?\d+[.,]\d+([eE][-+]?\d+)?", text) and float(text.replace(",", ".")).is_integer():
        return str(int(float(text.replace(",", "."))))
    return text if text not in ("", "?") else None
