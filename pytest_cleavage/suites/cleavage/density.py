"""Gaussian kernel density estimates of errors, whose tails are long."""

import numpy as np

POINTS = 251


def curve(values: np.ndarray, low: float, high: float) -> tuple[np.ndarray, np.ndarray]:
    """The density between two ends. Values are binned first, so the cost does not grow with them.

    The bandwidth is Scott's, with the spread taken from the quartiles where that is smaller:
    a few errors of 800% would otherwise flatten the peak.
    """
    grid, step = np.linspace(low, high, POINTS, retstep=True)
    first, third = np.percentile(values, [25, 75])
    width = max(min(values.std(), (third - first) / 1.349) * len(values) ** -0.2, step)
    counts, edges = np.histogram(values, 4 * POINTS, (low - 4 * width, high + 4 * width))
    offsets = (grid[:, None] - (edges[1:] + edges[:-1]) / 2) / width
    total = len(values) * width * np.sqrt(2 * np.pi)
    return grid, (np.exp(-(offsets**2) / 2) * counts).sum(axis=1) / total


def peak(percent: np.ndarray) -> tuple[float, float]:
    """The mode of percentage errors, and the density there."""
    grid, density = curve(percent, 0, max(float(np.percentile(percent, 90)), 1))
    return float(grid[density.argmax()]), float(density.max())
