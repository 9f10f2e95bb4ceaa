"""Find cycles in evenly spaced data: peaks that stand out from the periodogram around them."""

import numpy as np
from numpy.typing import NDArray

_FEWEST_STEPS, _SPARSEST = 24, 8  # a grid's length, and its steps for each row
_PADDING = 8  # trial frequencies for each Fourier frequency
_BAND = 16  # Fourier frequencies whose median gives the background
_FEWEST_TURNS = 3  # anything slower is left to splines
_USUAL_PERIODS = 4, 5, 7, 12, 24, 52.18, 365.25  # of quarters, days, months, hours and weeks
_MOST_CYCLES = 8
_FALSE_ALARMS = 0.05


def cycle_terms(steps: NDArray, x: NDArray, y: NDArray, *, shared: bool) -> NDArray:
    """Sines and cosines of the cycles in both sides, or unless `shared`, in either."""
    length = int(steps.max()) + 1
    if not _FEWEST_STEPS <= length <= _SPARSEST * len(steps):
        return np.empty((0, len(steps)))
    x_peaks, y_peaks = (_prominence(steps, side, length) for side in (x, y))
    # Under noise each is near a unit exponential, and their minimum is half of one, or more if
    # the sides are correlated.
    heights = np.minimum(x_peaks, y_peaks)
    heights *= np.clip(np.log(2) / max(np.median(heights), 1e-9), 1, 2)
    if not shared:
        heights = np.maximum(heights, np.maximum(x_peaks, y_peaks))
    periods = np.array([period for period in _USUAL_PERIODS if _FEWEST_TURNS * period <= length])
    # Together, these few get as many false alarms as all the other frequencies.
    heights[np.round(_PADDING * length / periods).astype(int)] += np.log(length / len(periods))
    heights[: _FEWEST_TURNS * _PADDING] = 0
    terms = [np.empty((0, len(steps)))]
    drift = steps / length - 0.5
    while heights.max() > np.log(length / _FALSE_ALARMS) and len(terms) <= _MOST_CYCLES:
        peak = heights.argmax()
        angles = 2 * np.pi * peak * steps / (_PADDING * length)
        waves = np.array([np.cos(angles), np.sin(angles)])
        terms.append(np.vstack([waves, drift * waves]))  # the second pair mends the frequency
        distances = np.abs(np.arange(len(heights)) - peak).clip(1) / _PADDING
        heights[heights < 4 * heights[peak] / (np.pi * distances) ** 2] = 0  # its side lobes
    return np.vstack(terms)


def _prominence(steps: NDArray, rows: NDArray, length: int) -> NDArray:
    """The periodogram over its local background, for the row in which that is largest."""
    best = np.zeros(_PADDING * length // 2 + 1)
    for row in rows:
        power = np.abs(np.fft.rfft(np.bincount(steps, row), _PADDING * length)) ** 2
        fourier = power[_PADDING::_PADDING]
        bands = np.lib.stride_tricks.sliding_window_view(fourier, min(2 * _BAND, len(fourier)))
        starts = np.unique(np.linspace(0, len(bands) - 1, len(bands) // _BAND + 2).astype(int))
        centres = _PADDING * (starts + 1 + bands.shape[1] / 2)
        medians = np.interp(np.arange(len(power)), centres, np.median(bands[starts], axis=1))
        # Below the first band a spectrum may rise as steeply as a random walk's.
        rise = np.maximum(centres[0] / np.arange(len(power)).clip(1), 1) ** 2
        rise = np.minimum(rise, max(np.median(fourier[: _BAND // 2]) / (medians[0] + 1e-300), 1))
        background = medians * rise / np.log(2) + 1e-12 * power.mean() + 1e-300
        best = np.maximum(best, power / background)
    # The background is itself noisy, as if it were the mean of `_BAND` values.
    return _BAND * np.log1p(best / _BAND) - np.log(len(rows))
