"""The GPU peers of `benches/suite/algorithms/sorting.rs`, in CuPy and PyTorch."""

from collections.abc import Callable
from itertools import product
from typing import Any

import numpy as np
from gpu_suite_dialects import CuPy, Dialect, Torch
from gpu_suite_jobs import DOUBLE, Job, hashes, uniform


def line(small: bool) -> tuple[int]:
    return (20_000 if small else 10_000_000,)


def rows(small: bool) -> tuple[int, int]:
    return 50 if small else 100_000, 100


def singles(shape: tuple[int, ...]) -> np.ndarray:
    return uniform(shape, 1, np.float32) - np.float32(0.5)


def doubles(shape: tuple[int, ...]) -> np.ndarray:
    return uniform(shape, 1) - 0.5 + uniform(shape, 2) / (1 << 24)


def shorts(shape: tuple[int]) -> np.ndarray:
    return hashes(shape[0], 1).astype(np.int16)


def stable_order(dialect: Dialect, x: Any, axis: int) -> Any:
    if isinstance(dialect, Torch):
        return dialect.xp.argsort(x, dim=axis, stable=True)
    return dialect.xp.argsort(x, axis, kind="stable") if isinstance(dialect, CuPy) else dialect.xp.argsort(x, axis)


def sorted_along(dialect: Dialect, x: np.ndarray, axis: int) -> Job:
    def run(x: Any) -> Any:
        # PyTorch has no sort that leaves out the indices.
        return dialect.xp.sort(x, axis).values if isinstance(dialect, Torch) else dialect.xp.sort(x, axis)

    return dialect.bound(run, x), DOUBLE


def order_along(dialect: Dialect, x: np.ndarray, axis: int) -> Job:
    return dialect.bound(lambda x: stable_order(dialect, x, axis), x), DOUBLE


def sort_f32(dialect: Dialect, small: bool) -> Job:
    return sorted_along(dialect, singles(line(small)), 0)


def sort_f64(dialect: Dialect, small: bool) -> Job:
    return sorted_along(dialect, doubles(line(small)), 0)


def sort_i16(dialect: Dialect, small: bool) -> Job:
    return sorted_along(dialect, shorts(line(small)), 0)


def sort_rows(dialect: Dialect, small: bool) -> Job:
    return sorted_along(dialect, singles(rows(small)), 1)


def sort_columns(dialect: Dialect, small: bool) -> Job:
    return sorted_along(dialect, singles((70 if small else 3000,) * 2), 0)


def argsort_f32(dialect: Dialect, small: bool) -> Job:
    return order_along(dialect, singles(line(small)), 0)


def argsort_f64(dialect: Dialect, small: bool) -> Job:
    return order_along(dialect, doubles(line(small)), 0)


def argsort_i16(dialect: Dialect, small: bool) -> Job:
    return order_along(dialect, shorts(line(small)), 0)


def argsort_rows(dialect: Dialect, small: bool) -> Job:
    return order_along(dialect, singles(rows(small)), 1)


def sort_by_key(dialect: Dialect, small: bool) -> Job:
    keys, values = singles(line(small)), uniform(line(small), 2, np.float32)
    return dialect.bound(lambda keys, values: values[stable_order(dialect, keys, 0)], keys, values), DOUBLE


def top_100000(dialect: Dialect, small: bool) -> Job:
    k = 2000 if small else 100_000

    def largest(x: Any) -> Any:
        if isinstance(dialect, Torch):
            return dialect.xp.topk(x, k).values
        best = dialect.xp.argpartition(x, x.size - k)[-k:]
        return x[best[dialect.xp.argsort(x[best])[::-1]]]

    return dialect.bound(largest, singles(line(small))), DOUBLE


def neighbours(dialect: Dialect, small: bool, rank: int, radius: float, period: float | None) -> Job | None:
    """A cell list in array operations. Every cell is padded with NaNs to the size of the fullest, which it is told."""
    if not isinstance(dialect, CuPy | Torch):
        return None
    xp, points, side = dialect.xp, uniform((1000 if small else 500_000, rank), 1), int(1 / radius) - 1
    weights, axes = side ** np.arange(rank), tuple(range(rank))
    room = int(np.bincount((points * side).astype(np.int64) @ weights).max())

    def counts(points: Any, weights: Any, numbers: Any, table: Any) -> Any:
        cells = (dialect.cast(points * side, "int64") * weights).sum(1)
        order = stable_order(dialect, cells, 0)
        rising = cells[order]
        slots = dialect.assign(dialect.copy(cells), order, rising * room + numbers - xp.searchsorted(rising, rising))
        own, found = dialect.assign(dialect.copy(table), slots, points).reshape(*[side] * rank, room, 1, rank), -1
        for shift in product((-1, 0, 1), repeat=rank):
            offsets = xp.roll(own, shift, axes).swapaxes(-2, -3) - own
            offsets = offsets - period * xp.round(offsets / period) if period else offsets
            found = found + ((offsets * offsets).sum(-1) <= radius * radius).sum(-1)
        return xp.ravel(found)[slots]

    empty = np.full((side**rank * room, rank), np.nan)
    return dialect.bound(counts, points, weights, np.arange(len(points)), empty), DOUBLE


def neighbours_2d(dialect: Dialect, small: bool) -> Job | None:
    return neighbours(dialect, small, 2, 0.05 if small else 0.0025, None)


def neighbours_3d(dialect: Dialect, small: bool) -> Job | None:
    return neighbours(dialect, small, 3, 0.15 if small else 0.03, 1.0)


JOBS: list[Callable[[Dialect, bool], Job | None]] = [sort_f32, sort_f64, sort_i16, sort_rows, sort_columns]
JOBS += [argsort_f32, argsort_f64, argsort_i16, argsort_rows, sort_by_key, top_100000, neighbours_2d, neighbours_3d]
