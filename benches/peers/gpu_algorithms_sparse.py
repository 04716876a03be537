"""The GPU peers of `benches/suite/algorithms/sparse.rs`, in CuPy and PyTorch."""

from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np
from gpu_suite_dialects import Dialect, Torch
from gpu_suite_jobs import DOUBLE, Job, hashes, uniform


def length(small: bool) -> int:
    return 20_000 if small else 1 << 24


def compress(dialect: Dialect, small: bool) -> Job:
    mask, x = hashes(length(small), 1) % 2 == 0, uniform((length(small),), 2, np.float32)
    return dialect.bound(lambda mask, x: x[mask], mask, x), DOUBLE


def nonzero(dialect: Dialect, small: bool) -> Job:
    find = dialect.xp.nonzero if isinstance(dialect, Torch) else dialect.xp.flatnonzero
    return dialect.bound(find, hashes(length(small), 1) % 50 == 0), DOUBLE


def run_lengths(dialect: Dialect, small: bool) -> Job:
    xp = dialect.xp

    def by_hand(labels: Any) -> Any:
        ends = xp.ones(1, bool)
        bounds = xp.flatnonzero(xp.concatenate((ends, labels[1:] != labels[:-1], ends)))
        return labels[bounds[:-1]], xp.diff(bounds)

    encode = partial(xp.unique_consecutive, return_counts=True) if isinstance(dialect, Torch) else by_hand
    return dialect.bound(encode, np.cumsum(hashes(length(small), 1) % 8 == 0, dtype=np.int32)), DOUBLE


def unique(dialect: Dialect, small: bool) -> Job:
    n = length(small) // 4
    x = hashes(n // 16, 2)[hashes(n, 1) % (n // 16)].view(np.int32)
    return dialect.bound(partial(dialect.xp.unique, return_counts=True), x), DOUBLE


def rows(small: bool, is_even: bool = False) -> np.ndarray:
    draws = hashes(600 if small else 262_144, 1)
    lengths = 1 + draws % 63 if is_even else (3 << 24) // ((draws >> 8) + 64)
    return np.concatenate(([0], np.cumsum(lengths, dtype=np.int64)))


def segment_sum(dialect: Dialect, small: bool) -> Job:
    def reduce(x: Any, starts: Any) -> Any:
        if isinstance(dialect, Torch):
            return dialect.xp.segment_reduce(x, "sum", offsets=starts, unsafe=True)
        return dialect.xp.add.reduceat(x, starts[:-1])

    starts = rows(small)
    return dialect.bound(reduce, uniform((int(starts[-1]),), 2), starts), DOUBLE


def segment_scan(dialect: Dialect, small: bool) -> Job:
    """Neither library has one, so this subtracts from a plain scan. The terms are so short that this is exact."""

    def scan(x: Any, firsts: Any) -> Any:
        sums = x.cumsum(0)
        return sums - (sums - x)[firsts]

    starts = rows(small)
    return dialect.bound(scan, uniform((int(starts[-1]),), 2), np.repeat(starts[:-1], np.diff(starts))), DOUBLE


def product(dialect: Dialect, starts: np.ndarray, columns: np.ndarray | None = None) -> Job:
    n, entries = starts.size - 1, int(starts[-1])
    columns = ((hashes(entries, 2) if columns is None else columns) % np.uint32(n)).astype(np.int32)
    return dialect.sparse_product(starts.astype(np.int32), columns, uniform((entries,), 3), uniform((n,), 4)), DOUBLE


def csr_even(dialect: Dialect, small: bool) -> Job:
    return product(dialect, rows(small, is_even=True))


def csr_power_law(dialect: Dialect, small: bool) -> Job:
    return product(dialect, rows(small))


def csr_banded(dialect: Dialect, small: bool) -> Job:
    numbers = np.arange(rows(small).size, dtype=np.uint32)
    return product(dialect, 5 * numbers, (numbers[:-1, None] + np.array([0, 511, 512, 513, 1024], np.uint32)).ravel())


JOBS: list[Callable[[Dialect, bool], Job | None]] = [compress, nonzero, run_lengths, unique, segment_sum]
JOBS += [segment_scan, csr_even, csr_power_law, csr_banded]
