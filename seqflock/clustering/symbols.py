"""Sequences of categories, such as page names, as the numbers that the methods compute with."""

from collections.abc import Iterable

import numpy as np

MAX_SYMBOLS = 100_000


class TooManySymbols(ValueError):
    def __init__(self) -> None:
        super().__init__(f"there are over {MAX_SYMBOLS:,} distinct symbols: map rare ones, or ids, to a common name")


class Vocabulary:
    """Numbers symbols from 0 in order of first appearance, so that no result depends on their spelling.

    >>> Vocabulary().learn(["home", "cart", "home"]).ravel()
    array([0., 1., 0.])
    """

    def __init__(self, symbols: Iterable[str] = ()) -> None:
        self._codes = {symbol: code for code, symbol in enumerate(symbols)}

    def __len__(self) -> int:
        return len(self._codes)

    @property
    def symbols(self) -> list[str]:
        return list(self._codes)

    def learn(self, symbols: list[str | None]) -> np.ndarray:
        """A (time, 1) array of codes, with NaN for None. Past the limit it raises, and learns nothing."""
        new = [symbol for symbol in dict.fromkeys(symbols) if symbol is not None and symbol not in self._codes]
        if len(self._codes) + len(new) > MAX_SYMBOLS:
            raise TooManySymbols
        self._codes.update({symbol: code for code, symbol in enumerate(new, len(self._codes))})
        return self.look_up(symbols)

    def look_up(self, symbols: list[str | None]) -> np.ndarray:
        """As `learn`, but every unknown symbol gets the one code that no known symbol has."""
        code_of, unknown = self._codes.get, len(self._codes)
        return np.array([np.nan if one is None else code_of(one, unknown) for one in symbols], np.float64)[:, None]
