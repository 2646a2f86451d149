"""A trained policy's gain over a random one, with its confidence intervals."""

from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy import stats


def interval(samples: NDArray[np.float64]) -> list[float] | None:
    """Student's 95% interval for the mean of logarithms, as ratios."""
    if len(samples) < 2:
        return None
    half = stats.t.ppf(0.975, len(samples) - 1) * stats.sem(samples)
    return [float(np.exp(samples.mean() + side * half)) for side in (-1, 1)]


def compare(name: str, trained: NDArray[np.float64], random: NDArray[np.float64]) -> dict[str, Any]:
    """Summarises scores that have a row for each seed and a column for each program."""
    gain = trained - random
    over = {"programs": interval(gain.mean(axis=0)), "seeds": interval(gain.mean(axis=1))}
    return {
        name: float(np.exp(trained.mean())),
        "random": float(np.exp(random.mean())),
        "gain": float(np.exp(gain.mean())),
        "gain_intervals": over,
        "beats_random": all(bounds is not None and bounds[0] > 1 for bounds in over.values()),
    }
