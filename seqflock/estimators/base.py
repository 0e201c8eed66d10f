"""What both public models share: scikit-learn's conventions, and how they take their input."""

import functools
from collections.abc import Callable
from typing import Any

import numpy as np
from sklearn.base import BaseEstimator, ClusterMixin
from sklearn.exceptions import NotFittedError

from seqflock.clustering.symbols import Vocabulary
from seqflock.errors import UserError
from seqflock.estimators.inputs import check_axes, in_order_of, is_table, read_collection, read_sequence
from seqflock.estimators.results import results_table
from seqflock.estimators.saving import Saving
from seqflock.formats.files.items import Item
from seqflock.sequences import check_channels, check_several, fill_gaps, strip_padding
from seqflock.settings import ReadOptions


class Estimator(Saving, ClusterMixin, BaseEstimator):
    """A subclass reads its input through `_sequence`, `_collection` and `_whole_sequences`.

    Within `fit`, `partial_fit` and `update`, those learn the input's symbols and channel names. Elsewhere they only
    look them up.
    """

    channels_first: bool
    n_clusters: Any
    _vocabulary: Vocabulary | None = None  # None for numbers.
    _channel_names: list[str] | None = None  # None if no input has named them.
    _learning: tuple[str, Any] | None = None  # The method that is learning, and its first argument.

    def __init_subclass__(cls, **options: Any) -> None:
        super().__init_subclass__(**options)
        for name in {"fit", "partial_fit", "update"} & vars(cls).keys():
            setattr(cls, name, _learns(getattr(cls, name)))

    def fit_transform(self, X: Any, y: Any = None, **reading: Any) -> np.ndarray:
        X = X if is_table(X) or not hasattr(X, "__next__") else list(X)
        return self.fit(X, **reading).transform(X, **reading)

    def predict_table(self, X: Any, **reading: Any) -> Any:
        """`assign` as a table with a row for each sequence: polars for polars, Arrow for Arrow, and else pandas."""
        _, items = self._items(X, reading)
        return results_table(items, self.assign(items), X)

    def __sklearn_is_fitted__(self) -> bool:
        return hasattr(self, "_state")

    @property
    def _symbols(self) -> bool:
        return self._vocabulary is not None

    def _check_fitted(self) -> None:
        if not self.__sklearn_is_fitted__():
            raise NotFittedError(f"this {type(self).__name__} has seen no data: call fit or update first")

    def _sequence(self, values: Any, channels: int | None) -> np.ndarray:
        (array,) = self._as_numbers([read_sequence(values, self.channels_first)], channels)
        return array

    def _collection(self, X: Any, channels: int | None, **reading: Any) -> tuple[list[str] | None, list[np.ndarray]]:
        """The names, if X has any, and the sequences without their padding."""
        named, items = self._items(X, reading)
        from_arrays = not is_table(X) and all(item.channels is None and item.values.ndim == 2 for item in items)
        if from_arrays and not self.channels_first and channels != items[0].values.shape[1]:
            check_axes([item.values for item in items])
        method, given = self._learning or (None, None)
        if method == "fit" and given is X and getattr(self, "seeds", None) is None:
            check_several(len(items), self.n_clusters, items[0].channels, from_table=is_table(X), in_command=False)
        arrays = [strip_padding(array) for array in self._as_numbers(items, channels)]
        return [item.name for item in items] if named else None, arrays

    def _whole_sequences(
        self, X: Any, channels: int | None, **reading: Any
    ) -> tuple[list[str] | None, list[np.ndarray]]:
        names, arrays = self._collection(X, channels, **reading)
        return names, [fill_gaps(array) for array in arrays]

    def _items(self, X: Any, reading: dict[str, Any]) -> tuple[bool, list[Item]]:
        return read_collection(X, ReadOptions.from_keywords(reading), self.channels_first, self._channel_names or ())

    def _as_numbers(self, items: list[Item], channels: int | None) -> list[np.ndarray]:
        """(time, channel) arrays, with the channels in the model's order and symbols as their codes."""
        if self._learning and not channels and any(item.values.dtype == object for item in items):
            self._vocabulary = Vocabulary() if self._vocabulary is None else self._vocabulary
        if self._learning and self._channel_names is None:
            self._channel_names = items[0].channels
        arrays = [self._coded(item) for item in items]
        for array in arrays:
            check_channels(array, channels or arrays[0].shape[1])
        return arrays

    def _coded(self, item: Item) -> np.ndarray:
        if item.values.dtype != object:
            if self._symbols and not np.isnan(item.values).all():
                raise UserError("a sequence holds numbers, but the others hold symbols: pass them all as strings")
            return in_order_of(item, self._channel_names)
        if self._vocabulary is None:
            raise UserError("a sequence holds symbols, but the model has learnt from numbers")
        return (self._vocabulary.learn if self._learning else self._vocabulary.look_up)(item.values.tolist())


def _learns(method: Callable[..., Any]) -> Callable[..., Any]:
    """Lets the method learn symbols and channel names. `fit` starts without any, and a call that fails learns none."""

    @functools.wraps(method)
    def learning(self: Estimator, *arguments: Any, **keywords: Any) -> Any:
        if self._learning:
            return method(self, *arguments, **keywords)
        vocabulary = self._vocabulary
        known = len(vocabulary or ())
        channel_names = self._channel_names
        if method.__name__ == "fit":
            self._vocabulary = self._channel_names = None
        self._learning = (method.__name__, arguments[0] if arguments else keywords.get("X"))
        try:
            return method(self, *arguments, **keywords)
        except BaseException:
            self._vocabulary = None if vocabulary is None else Vocabulary(vocabulary.symbols[:known])
            self._channel_names = channel_names
            raise
        finally:
            del self._learning

    return learning
