"""Letting a group's two methods learn at the same time, where there is a core to spare."""

from collections.abc import Iterator, Mapping
from concurrent.futures import Executor, ThreadPoolExecutor
from contextlib import contextmanager
from contextvars import ContextVar

from seqflock.stream.methods.method import Method, Outcome
from seqflock.stream.work import Work

LEAST_VALUES = 20_000  # Less is not worth a thread's waking.

_helper: ContextVar[Executor | None] = ContextVar("helper", default=None)


@contextmanager
def second_core() -> Iterator[None]:
    """The methods share nothing, and Algorithm 2 spends its time in kernels that release the GIL."""
    with ThreadPoolExecutor(1) as helper:
        token = _helper.set(helper)
        try:
            yield
        finally:
            _helper.reset(token)


def learn_together(methods: Mapping[str, Method], work: Work) -> dict[str, Outcome]:
    helper = _helper.get()
    if helper is None or len(methods) < 2 or work.values.size < LEAST_VALUES:
        return {name: method.learn(work) for name, method in methods.items()}
    *others, last = methods
    aside = helper.submit(methods[last].learn, work)
    return {name: methods[name].learn(work) for name in others} | {last: aside.result()}
