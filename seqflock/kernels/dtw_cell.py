"""What both DTW kernels share: the point cost, the recurrence and the band."""

from collections.abc import Callable
from typing import Any

from seqflock.kernels import inlined, kernel
from seqflock.kernels.simd import Vector, absolute, select_less, square_root


def specialised(function: Callable[..., Any], *variant: object) -> Callable[..., Any]:
    """Compile a closure over constant flags, with cache files of its own."""
    function.__qualname__ = "_".join([function.__name__, *map(str, variant)])
    return kernel(function)


@inlined
def one_channel_cost(difference: Vector, squared: bool) -> Vector:
    return difference * difference if squared else absolute(difference)


@inlined
def many_channel_cost(sum_of_squares: Vector, squared: bool) -> Vector:
    return sum_of_squares if squared else square_root(sum_of_squares)


@inlined
def cell(cost: Vector, diagonal: Vector, up: Vector, left: Vector) -> Vector:
    # `left` comes last because it is the value that the next column waits for.
    earlier = select_less(diagonal, up, diagonal, up)
    return cost + select_less(earlier, left, earlier, left)


@inlined
def band_reach(n: int, m: int, band: float) -> int:
    """Cell (i, j) is in the band when |(2i + 1) m - (2j + 1) n| is at most this.

    That is, when the two samples' relative positions differ by at most `band`, or by half a step of the
    shorter sequence, which always leaves a path. Integers make every kernel agree on the edge.
    """
    return max(int(2.0 * (n * m) * band * (1 + 1e-12)), n, m)
