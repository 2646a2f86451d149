"""Means and deviation. Each is 0 for no values."""

from typing import Any

import numpy as np
from numpy.typing import ArrayLike


def geometric_mean(array_like: ArrayLike) -> Any:
    """The geometric mean, or 0 unless all values are positive."""
    values = np.asarray(array_like, np.float64)
    if not values.size or (values <= 0).any():
        return 0
    return np.exp(np.log(values).mean())


def arithmetic_mean(array_like: ArrayLike) -> Any:
    """The mean."""
    values = np.asarray(array_like, np.float64)
    return values.mean() if values.size else 0


def stdev(array_like: ArrayLike) -> Any:
    """The standard deviation of a population."""
    values = np.asarray(array_like, np.float64)
    return values.std() if values.size else 0
