"""Writing small tables, and reading them back."""

import ast
import re

import numpy as np
import pytest

from seqflock import read_sequences
from seqflock.errors import UserError


def values(path, **options):
    items = read_sequences(path, **options)
    return {item.name: np.where(item.values != item.values, None, item.values).tolist() for item in items}


def proposed(path, **options):
    """The settings that the refusal puts first."""
    with pytest.raises(UserError) as refusal:
        list(read_sequences(path, **options))
    call = ast.parse(f"f({re.search(r'`([a-z_]+=.*?)`', str(refusal.value))[1]})", mode="eval").body
    return {keyword.arg: keyword.value.value for keyword in call.keywords}


def times(path, **options):
    (item,) = read_sequences(path, **options)
    return np.datetime_as_string(item.times.astype("datetime64[ns]"), "auto").tolist()


def table(header, rows):
    return "\n".join([header, *(",".join(map(str, row)) for row in rows)]) + "\n"


def noise(count, seed=0):
    return np.random.default_rng(seed).normal(size=count).round(3).tolist()
