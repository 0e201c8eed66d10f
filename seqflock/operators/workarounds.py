"""The private PyFlink calls that the operators need, each with its reason. All are tied to one Flink version."""

import copy
from collections import deque
from collections.abc import Callable
from types import SimpleNamespace
from typing import Any

MOST_PENDING_WRITES = 64


def keyed_by_first_field(pairs: Any, field_type: Any) -> Any:
    """Key a stream of Row(key, bytes). `key_by` would add a Python operator just to make such rows."""
    from pyflink.common import Types
    from pyflink.datastream import KeyedStream
    from pyflink.java_gateway import get_gateway

    key_type = Types.ROW([field_type]).get_java_type_info()
    keyed = pairs._j_data_stream.keyBy(get_gateway().jvm.KeyByKeySelector(), key_type)
    return KeyedStream(keyed, Types.PRIMITIVE_ARRAY(Types.BYTE()), pairs)


def read_uncached(state: Any) -> None:
    """Beam would keep a copy of what is read and written, for any number of bytes. The store has its own cache."""
    from apache_beam.runners.worker.statecache import StateCache

    backend = state._remote_state_backend
    backend._state_handler = copy.copy(backend._state_handler)
    backend._state_handler._state_cache = backend._map_state_handler._state_cache = StateCache(0)


def pipeline_writes(state: Any) -> None:
    """Let a worker go on while the JVM writes this ListState, and wait for all writes at the bundle's end.

    PyFlink waits out a round trip for each key that it writes, and then ignores an error in the answer. The
    JVM serves requests in order, and takes no checkpoint inside a bundle.
    """
    backend = state._remote_state_backend
    handler, commit, answers = backend._state_handler, backend.commit, deque[Any]()

    def settle(most: int) -> None:
        while len(answers) > most:
            if error := answers.popleft().get().error:
                raise RuntimeError(f"Flink could not write state: {error}")

    def unawaited(write: Callable[..., Any]) -> Callable[..., None]:
        def send(*arguments: Any) -> None:
            answers.append(write(*arguments))
            settle(MOST_PENDING_WRITES)

        return send

    def commit_and_wait() -> None:
        commit()
        settle(0)

    backend._state_handler = SimpleNamespace(
        blocking_get=handler.blocking_get, extend=unawaited(handler.extend), clear=unawaited(handler.clear)
    )
    backend.commit = commit_and_wait


def send_writes(state: Any) -> None:
    """Send a MapState's changes now. PyFlink would gather all of a bundle's in one request, and copy that twice."""
    state._remote_state_backend.commit_internal_state(state._internal_state)
