"""The GPU peers of `benches/suite/algorithms/dense.rs`, in CuPy and PyTorch."""

from collections.abc import Callable
from typing import Any

import numpy as np
from gpu_suite_dialects import CuPy, Dialect, Torch
from gpu_suite_jobs import DOUBLE, INNER, SINGLE, Job, hashes, uniform


def batched_matmul(dialect: Dialect, small: bool) -> Job:
    a, b = (uniform((3, 40, 40) if small else (64, 256, 256), seed, np.float32) for seed in (1, 2))
    return dialect.bound(lambda a, b: a @ b, a, b), SINGLE


def bincount(dialect: Dialect, small: bool) -> Job:
    labels = (hashes(20_000 if small else 1 << 24, 1) % 1000).astype(np.int32)
    return dialect.bound(lambda labels: dialect.bin_sums(labels, None, 1000), labels), DOUBLE


def weighted_histogram(dialect: Dialect, small: bool) -> Job:
    def with_routine(x: Any, weights: Any) -> Any:
        return dialect.xp.histogram(x, 384, (0.125, 0.875), weights=weights)[0]

    def by_hand(x: Any, weights: Any) -> Any:
        """PyTorch has a weighted histogram only on the CPU."""
        places = dialect.cast(((x - 0.125) * 512).clamp(0, 383), "int32")
        return dialect.bin_sums(places, weights * ((x >= 0.125) & (x <= 0.875)), 384)

    x, weights = (uniform((20_000 if small else 1 << 23,), seed) for seed in (1, 2))
    return dialect.bound(by_hand if isinstance(dialect, Torch) else with_routine, x, weights), DOUBLE


def bilinear(dialect: Dialect, small: bool) -> Job | None:
    side = 64 if small else 2048
    image, (rows, columns) = uniform((side, side), 1, np.float32), np.indices((side, side)) - side / 2
    places = np.array([side / 2 + 0.96 * rows - 0.28 * columns, side / 2 + 0.28 * rows + 0.96 * columns], np.float32)
    if isinstance(dialect, CuPy):
        sample = dialect.scipy("ndimage").map_coordinates
        return dialect.bound(
            lambda image, places: sample(image, places, order=1, mode="nearest"), image, places
        ), SINGLE
    if not isinstance(dialect, Torch):
        return None

    def on_grid(image: Any, grid: Any) -> Any:
        return dialect.xp.nn.functional.grid_sample(image, grid, padding_mode="border", align_corners=True)

    # Its coordinates run from -1 to 1, and rounding them again moves each sample a little.
    grid = np.stack(list(places[::-1] / np.float32((side - 1) / 2) - 1), -1)
    return dialect.bound(on_grid, image[None, None], grid[None]), 10 * SINGLE


def median(dialect: Dialect, size: int, side: int) -> Job | None:
    """PyTorch has no median filter."""
    if not isinstance(dialect, CuPy):
        return None
    image, routine = uniform((side, side), 1, np.float32), dialect.scipy("ndimage").median_filter
    return dialect.bound(lambda image: routine(image, size, mode="nearest"), image), DOUBLE


def median_3x3(dialect: Dialect, small: bool) -> Job | None:
    return median(dialect, 3, 40 if small else 2048)


def median_5x5(dialect: Dialect, small: bool) -> Job | None:
    return median(dialect, 5, 40 if small else 1024)


def median_11x11(dialect: Dialect, small: bool) -> Job | None:
    return median(dialect, 11, 40 if small else 512)


def star(u: Any) -> tuple[Any, ...]:
    """The cells below, above, right of and left of each cell inside a rim."""
    return u[2:, 1:-1], u[:-2, 1:-1], u[1:-1, 2:], u[1:-1, :-2]


def conjugate_gradients(dialect: Dialect, small: bool) -> Job:
    """As in CuPy's own `cg`, the host reads the residual at each step. The direction has a rim of zeros."""

    @dialect.fuse
    def minus_laplacian(own: Any, below: Any, above: Any, right: Any, left: Any) -> Any:
        return 4.0 * own - (above + below + left + right)

    @dialect.compile
    def step(x: Any, r: Any, p: Any, square: Any) -> Any:
        image = minus_laplacian(p[INNER, INNER], *star(p))
        length = square / (p[INNER, INNER] * image).sum()
        x, r = x + length * p[INNER, INNER], r - length * image
        following = (r * r).sum()
        return x, r, dialect.assign(p, (INNER, INNER), r + following / square * p[INNER, INNER]), following

    def run() -> Any:
        state = dialect.xp.zeros_like(b), b, dialect.copy(rimmed), (b * b).sum()
        goal = 1e-16 * float(state[3])
        while float(state[3]) > goal:
            state = step(*state)
        return state[0]

    sources = uniform((12, 12) if small else (400, 400), 1)
    b, rimmed = map(dialect.library.upload, (sources, np.pad(sources, 1)))
    return run, 1e-6


def recorded_wave(dialect: Dialect, small: bool) -> Job:
    @dialect.fuse
    def leap(previous: Any, below: Any, above: Any, right: Any, left: Any) -> Any:
        return (below + above + right + left) * 0.5 - previous

    @dialect.compile
    def step(u: Any, previous: Any) -> Any:
        following = dialect.assign(previous, (INNER, INNER), leap(previous[INNER, INNER], *star(u)))
        return following, u, following[ys, xs]

    def run() -> Any:
        u, previous, rows = dialect.copy(start), dialect.xp.zeros_like(start), []
        for _ in range(steps):
            u, previous, row = step(u, previous)
            rows.append(row)
        return dialect.xp.stack(rows)

    side, steps, probes = (64, 10, 8) if small else (2048, 200, 100)
    start = dialect.library.upload(np.pad(uniform((side, side), 1, np.float32), 1))
    ys, xs = (dialect.library.upload((hashes(probes, seed) % side).astype(np.int64) + 1) for seed in (2, 3))
    return run, SINGLE


JOBS: list[Callable[[Dialect, bool], Job | None]] = [batched_matmul, bincount, weighted_histogram, bilinear]
JOBS += [median_3x3, median_5x5, median_11x11, conjugate_gradients, recorded_wave]
