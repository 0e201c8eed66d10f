"""The report's pictures, as data for inline SVG and PNG."""

import base64
import io
from collections.abc import Sequence
from statistics import median_low
from typing import Literal, NamedTuple

import numpy as np
from PIL import Image, ImageOps

from seqflock.cli.report import axes

WIDTH, HEIGHT = 300, 90
MOST_POINTS = 100
FLAT_SHARE = 1 / 8  # A typical sequence that fills less of the shared range would look like a level line.

Style = Literal["faint", "bold", "novel"]


class Line(NamedTuple):
    path: str
    style: Style
    cluster: int


class Chart(NamedTuple):
    title: str
    lines: list[Line]
    x: axes.Axis
    y: axes.Axis


class Scale(NamedTuple):
    """How one channel's values are drawn."""

    axis: axes.Axis
    kind: Literal["linear", "log", "z"] = "linear"

    @classmethod
    def covering(cls, curves: Sequence[np.ndarray], z_if_flat: bool = False, clip: float = 0.0) -> "Scale":
        """`clip` is the share of the curves that may leave the chart."""
        low, high = _range(curves, clip)
        if z_if_flat and median_low(np.ptp(curve) for curve in curves) < FLAT_SHARE * (high - low):
            return cls(axes.linear(*_range([_standardised(curve) for curve in curves], clip)), "z")
        positive = [curve[curve > 0] for curve in curves if curve.max() > 0]
        if low >= 0 and positive and np.median([curve.max() for curve in curves]) < FLAT_SHARE * high:
            least = _range(positive, clip)[0]  # Zeros are drawn at the foot.
            if high > 100 * least:
                return cls(axes.logarithmic(np.log10(least), np.log10(high)), "log")
        return cls(axes.linear(low, high))

    def titled(self, channel: str) -> str:
        note = {"linear": "", "log": "log scale", "z": "each in its own standard deviations"}[self.kind]
        return ", ".join(filter(None, [channel, note]))

    def line(self, curve: np.ndarray, style: Style, cluster: int) -> Line:
        """Across the whole width."""
        if self.kind != "linear":
            curve = _standardised(curve) if self.kind == "z" else np.log10(np.maximum(curve, 1e-300))
        heights = (self.axis.high - _thinned(curve)) / (self.axis.high - self.axis.low)
        ys = (np.clip(heights, -0.03, 1.03) * HEIGHT).round().astype(int)
        xs = np.linspace(0, WIDTH, len(ys)).round().astype(int)
        steps = " ".join(f"{dx} {dy}" for dx, dy in zip(np.diff(xs).tolist(), np.diff(ys).tolist(), strict=True))
        return Line(f"M0 {ys[0]}l{steps}".replace(" -", "-"), style, cluster)


def _range(curves: Sequence[np.ndarray], clip: float) -> tuple[float, float]:
    low = np.quantile([curve.min() for curve in curves], clip, method="lower")
    return float(low), float(np.quantile([curve.max() for curve in curves], 1 - clip, method="higher"))


def _standardised(curve: np.ndarray) -> np.ndarray:
    return (curve - curve.mean()) / (curve.std() or 1)


def _thinned(curve: np.ndarray) -> np.ndarray:
    """A long curve keeps each stretch's lowest and highest value, so that no spike is lost.

    >>> _thinned(np.eye(1000)[777]).max()
    np.float64(1.0)
    """
    if len(curve) <= 2 * MOST_POINTS:
        return np.repeat(curve, 2) if len(curve) == 1 else curve
    stretches = np.array_split(curve, MOST_POINTS)
    return np.concatenate([some[sorted([some.argmin(), some.argmax()])] for some in stretches])


def heat_map(distances: np.ndarray) -> str:
    """A data URL. Shades go by rank, so that a few outliers do not wash out the rest."""
    ranks = np.searchsorted(np.sort(distances, axis=None), distances) / distances.size
    image = ImageOps.colorize(
        Image.fromarray((255 * ranks).astype(np.uint8)), "#0b2a55", "#ffffff", "#9cc3e6", midpoint=90
    )
    data = io.BytesIO()
    image.quantize(64).save(data, "PNG", optimize=True)
    return f"data:image/png;base64,{base64.b64encode(data.getvalue()).decode()}"
