"""The CPU peers of `benches/suite/algorithms/sparse.rs`."""

from collections.abc import Callable

import numpy as np
import scipy.sparse
from numba import prange
from suite_harness import Array, Job, hashes, into, parallel, reassociating, uniform


def length(small: bool) -> int:
    return 20_000 if small else 1 << 24


def compress(small: bool) -> Job:
    mask, x = hashes(length(small), 1) % 2 == 0, uniform((length(small),), 2, np.float32)
    peers = {"numpy": lambda: x[mask], "numpy compress": lambda: np.compress(mask, x)}
    return Job(5 * x.size + 4 * int(mask.sum()), 1e-9, peers)


def nonzero(small: bool) -> Job:
    mask = hashes(length(small), 1) % 50 == 0
    return Job(mask.size + 8 * int(mask.sum()), 1e-9, {"numpy": lambda: np.flatnonzero(mask)})


def run_lengths(small: bool) -> Job:
    labels = np.cumsum(hashes(length(small), 1) % 8 == 0, dtype=np.int32)

    def with_numpy() -> tuple[Array, Array]:
        starts = np.flatnonzero(np.concatenate(([True], labels[1:] != labels[:-1])))
        return labels[starts], np.diff(starts, append=labels.size)

    return Job(labels.nbytes + 12 * with_numpy()[0].size, 1e-9, {"numpy": with_numpy})


def unique(small: bool) -> Job:
    n = length(small) // 4
    x = hashes(n // 16, 2)[hashes(n, 1) % (n // 16)].view(np.int32)
    return Job(x.nbytes + 12 * np.unique(x).size, 1e-9, {"numpy": lambda: np.unique(x, return_counts=True)})


def rows(small: bool, is_even: bool = False) -> Array:
    draws = hashes(600 if small else 262_144, 1)
    lengths = 1 + draws % 63 if is_even else (3 << 24) // ((draws >> 8) + 64)
    return np.concatenate(([0], np.cumsum(lengths, dtype=np.int64))).astype(np.uint32)


@reassociating
def sum_kernel(starts: Array, x: Array, out: Array) -> None:
    for row in prange(out.size):
        total = 0.0
        for k in range(starts[row], starts[row + 1]):
            total += x[k]
        out[row] = total


def segment_sum(small: bool) -> Job:
    starts = rows(small)
    x, out, firsts = uniform((int(starts[-1]),), 2), np.zeros(starts.size - 1), starts[:-1].astype(np.intp)
    peers = {"numpy": lambda: np.add.reduceat(x, firsts, out=out), "numba": into(sum_kernel, out, starts, x)}
    return Job(x.nbytes + out.nbytes + starts.nbytes, 1e-9, peers)


@parallel
def scan_kernel(starts: Array, x: Array, out: Array) -> None:
    for row in prange(starts.size - 1):
        total = 0.0
        for k in range(starts[row], starts[row + 1]):
            total += x[k]
            out[k] = total


def segment_scan(small: bool) -> Job:
    starts = rows(small)
    x = uniform((int(starts[-1]),), 2)
    return Job(2 * x.nbytes + starts.nbytes, 1e-9, {"numba": into(scan_kernel, np.zeros_like(x), starts, x)})


@reassociating
def product_kernel(starts: Array, columns: Array, values: Array, x: Array, out: Array) -> None:
    for row in prange(out.size):
        total = 0.0
        for k in range(starts[row], starts[row + 1]):
            total += values[k] * x[columns[k]]
        out[row] = total


def product(starts: Array, columns: Array | None = None) -> Job:
    n, entries = starts.size - 1, int(starts[-1])
    columns = (hashes(entries, 2) if columns is None else columns) % np.uint32(n)
    values, x = uniform((entries,), 3), uniform((n,), 4)
    matrix = scipy.sparse.csr_array((values, columns.astype(np.int32), starts.astype(np.int32)), shape=(n, n))
    peers = {"scipy": lambda: matrix @ x, "numba": into(product_kernel, np.zeros(n), starts, columns, values, x)}
    return Job(12 * entries + 20 * n + 4, 1e-9, peers)


def csr_even(small: bool) -> Job:
    return product(rows(small, is_even=True))


def csr_power_law(small: bool) -> Job:
    return product(rows(small))


def csr_banded(small: bool) -> Job:
    numbers = np.arange(rows(small).size, dtype=np.uint32)
    return product(5 * numbers, (numbers[:-1, None] + np.array([0, 511, 512, 513, 1024], np.uint32)).ravel())


JOBS: list[Callable[[bool], Job]] = [compress, nonzero, run_lengths, unique, segment_sum, segment_scan]
JOBS += [csr_even, csr_power_law, csr_banded]
