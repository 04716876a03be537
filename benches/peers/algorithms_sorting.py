"""The CPU peers of `benches/suite/algorithms/sorting.rs`."""

from collections.abc import Callable

import numpy as np
from scipy.spatial import cKDTree
from suite_harness import THREADS, Array, Job, hashes, uniform

TOLERANCE = 1e-9


def line(small: bool) -> tuple[int]:
    return (20_000 if small else 10_000_000,)


def rows(small: bool) -> tuple[int, int]:
    return 50 if small else 100_000, 100


def singles(shape: tuple[int, ...]) -> Array:
    return uniform(shape, 1, np.float32) - np.float32(0.5)


def doubles(shape: tuple[int, ...]) -> Array:
    return uniform(shape, 1) - 0.5 + uniform(shape, 2) / (1 << 24)


def shorts(shape: tuple[int]) -> Array:
    return hashes(shape[0], 1).astype(np.int16)


def sorted_along(x: Array, axis: int) -> Job:
    """NumPy's default sort is the vectorised one, which is not stable. Its stable sort of 16 bits is a radix sort."""
    out = np.zeros_like(x)

    def in_place(stable: bool) -> Array:
        out[...] = x
        out.sort(axis, stable=stable)
        return out

    peers = {"numpy": lambda: in_place(False), "numpy stable": lambda: in_place(True)}
    return Job(2 * x.nbytes, TOLERANCE, peers)


def order_along(x: Array, axis: int) -> Job:
    return Job(x.nbytes + 8 * x.size, TOLERANCE, {"numpy": lambda: np.argsort(x, axis, kind="stable")})


def sort_f32(small: bool) -> Job:
    return sorted_along(singles(line(small)), 0)


def sort_f64(small: bool) -> Job:
    return sorted_along(doubles(line(small)), 0)


def sort_i16(small: bool) -> Job:
    return sorted_along(shorts(line(small)), 0)


def sort_rows(small: bool) -> Job:
    return sorted_along(singles(rows(small)), 1)


def sort_columns(small: bool) -> Job:
    return sorted_along(singles((70 if small else 3000,) * 2), 0)


def argsort_f32(small: bool) -> Job:
    return order_along(singles(line(small)), 0)


def argsort_f64(small: bool) -> Job:
    return order_along(doubles(line(small)), 0)


def argsort_i16(small: bool) -> Job:
    return order_along(shorts(line(small)), 0)


def argsort_rows(small: bool) -> Job:
    return order_along(singles(rows(small)), 1)


def sort_by_key(small: bool) -> Job:
    keys, values = singles(line(small)), uniform(line(small), 2, np.float32)
    return Job(3 * keys.nbytes, TOLERANCE, {"numpy": lambda: values[np.argsort(keys, kind="stable")]})


def top_100000(small: bool) -> Job:
    x, k = singles(line(small)), 2000 if small else 100_000

    def with_indices() -> Array:
        best = np.argpartition(x, -k)[-k:]
        return x[best[np.argsort(x[best])[::-1]]]

    return Job(x.nbytes + 12 * k, TOLERANCE, {"numpy": with_indices})


def neighbours(small: bool, rank: int, radius: float, period: float | None) -> Job:
    points = uniform((1000 if small else 500_000, rank), 1)

    def counts() -> Array:
        # These options make the tree soonest, and its own order is the fastest one to ask it in.
        tree = cKDTree(points, boxsize=period, balanced_tree=False, compact_nodes=False)
        found = np.empty(len(points), np.int64)
        found[tree.indices] = tree.query_ball_point(points[tree.indices], radius, workers=THREADS, return_length=True)
        return found - 1

    return Job(points.nbytes + 4 * len(points), TOLERANCE, {"scipy": counts})


def neighbours_2d(small: bool) -> Job:
    return neighbours(small, 2, 0.05 if small else 0.0025, None)


def neighbours_3d(small: bool) -> Job:
    return neighbours(small, 3, 0.15 if small else 0.03, 1.0)


JOBS: list[Callable[[bool], Job]] = [sort_f32, sort_f64, sort_i16, sort_rows, sort_columns]
JOBS += [argsort_f32, argsort_f64, argsort_i16, argsort_rows, sort_by_key, top_100000, neighbours_2d, neighbours_3d]
