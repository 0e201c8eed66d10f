"""Letting a group's two methods learn at the same time."""

from collections.abc import Mapping
from concurrent.futures import ThreadPoolExecutor

from seqflock.stream.methods.method import Method, Outcome
from seqflock.stream.work import Work

LEAST_VALUES = 50_000  # Less is not worth a thread.


def learn_together(methods: Mapping[str, Method], work: Work) -> dict[str, Outcome]:
    """The methods share nothing, and Algorithm 2 spends its time in kernels that release the GIL."""
    if len(methods) < 2 or work.values.size < LEAST_VALUES:
        return {name: method.learn(work) for name, method in methods.items()}
    *others, last = methods
    with ThreadPoolExecutor(1) as helper:
        aside = helper.submit(methods[last].learn, work)
        return {name: methods[name].learn(work) for name in others} | {last: aside.result()}
