"""Bringing a sequence to unit size in float64, so that DTW can run in float32."""

import numpy as np

from seqflock.kernels import kernel

ROUNDING_NOISE = 1e-14  # A spread below this share of the mean is what summing a constant leaves.


@kernel
def z_normalised(values: np.ndarray) -> np.ndarray:
    """Each channel with mean 0 and deviation 1; a constant one becomes zeros."""
    out = np.zeros(values.shape, np.float32)
    for channel in range(values.shape[1]):
        centred = values[:, channel] - values[0, channel]
        centred -= centred.mean()
        deviation = np.sqrt((centred * centred).mean())
        if deviation > ROUNDING_NOISE * abs(values[0, channel]):
            for step in range(len(values)):
                out[step, channel] = centred[step] / deviation
    return out


@kernel
def shifted_and_scaled(values: np.ndarray, centre: np.ndarray, scales: np.ndarray, limit: float) -> np.ndarray:
    out = np.empty(values.shape, np.float32)
    for step in range(len(values)):
        for channel in range(values.shape[1]):
            scaled = (values[step, channel] - centre[channel]) / scales[channel]
            out[step, channel] = min(max(scaled, -limit), limit)
    return out
