"""Finding the fixtures, and comparing with the results that they hold."""

from pathlib import Path

FORMATS = sorted(Path(__file__).parent.glob("format-*"))
FORMAT_1 = FORMATS[0]
REWORDED = ("reason", "message")


def as_stored(finals, expected):
    """Final results, with only the types of record and the fields that the release of `expected` had."""
    return {
        key: _like(records, expected.get(key))
        for key, records in finals.items()
        if key in expected or key[1] != "change"
    }


def _like(value, model):
    if isinstance(value, list) and isinstance(model, list) and len(value) == len(model):
        return [_like(one, other) for one, other in zip(value, model, strict=True)]
    if isinstance(value, dict) and isinstance(model, dict) and model.keys() & {"type", "prototypes"}:
        return {name: model[name] if name in REWORDED else _like(value.get(name), model[name]) for name in model}
    return value
