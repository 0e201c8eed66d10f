"""The report's pictures, as data for inline SVG and PNG."""

import base64
import io
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from PIL import Image, ImageOps

WIDTH, HEIGHT = 300, 110
MOST_POINTS = 120
MOST_FAINT = 24


class Chart(NamedTuple):
    faint: list[str]  # Each a polyline's points.
    bold: list[str]
    low: float
    high: float
    steps: int


def line_chart(
    faint: Sequence[np.ndarray], bold: Sequence[np.ndarray], channel: int, scale_of: Sequence[np.ndarray] = ()
) -> Chart:
    """Each sequence spans the width, as DTW matches their ends. `scale_of` lets charts share their range."""
    scale_of = scale_of or [*faint, *bold]
    low = float(np.quantile([one[:, channel].min() for one in scale_of], 0.03, method="lower"))
    high = float(np.quantile([one[:, channel].max() for one in scale_of], 0.97, method="higher"))

    def points(values: np.ndarray) -> str:
        steps = np.linspace(0, len(values) - 1, min(max(len(values), 2), MOST_POINTS)).round().astype(int)
        heights = np.clip((high - values[steps, channel]) / (high - low or 1), -1, 2) * HEIGHT
        return " ".join(f"{x:.0f},{y:.0f}" for x, y in zip(np.linspace(0, WIDTH, len(steps)), heights, strict=True))

    typical = int(np.median([len(one) for one in bold or faint]))
    return Chart([*map(points, faint[:MOST_FAINT])], [*map(points, bold)], low, high, typical)


def heat_map(distances: np.ndarray) -> str:
    """A data URL. Shades go by rank, so that a few outliers do not wash out the rest."""
    ranks = np.searchsorted(np.sort(distances, axis=None), distances) / distances.size
    image = ImageOps.colorize(
        Image.fromarray((255 * ranks).astype(np.uint8)), "#0b2a55", "#ffffff", "#9cc3e6", midpoint=90
    )
    data = io.BytesIO()
    image.quantize(64).save(data, "PNG", optimize=True)
    return f"data:image/png;base64,{base64.b64encode(data.getvalue()).decode()}"
