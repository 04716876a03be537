"""These are the peers of the suite's sums, products, histogram and scan. Most follow PolyBench and NPBench."""

from collections.abc import Callable
from functools import partial
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
import scipy.linalg.blas
import scipy.sparse
from numba import prange
from suite_harness import THREADS, Array, Job, Run, hashes, into, jitted, parallel, reassociating, serial, uniform


@reassociating
def softmax_kernel(x: Array, out: Array) -> None:
    for i in prange(x.shape[0]):
        greatest, total = x[i, 0], np.float32(0)
        for j in range(x.shape[1]):
            greatest = max(greatest, x[i, j])
        for j in range(x.shape[1]):
            out[i, j] = np.exp(x[i, j] - greatest)
        for j in range(x.shape[1]):
            total += out[i, j]
        for j in range(x.shape[1]):
            out[i, j] /= total


def softmax(small: bool) -> Job:
    x = uniform((2 * 2 * 64, 64) if small else (32 * 8 * 256, 256), 1, np.float32)
    out = np.zeros_like(x)

    def with_numpy() -> Array:
        np.exp(np.subtract(x, x.max(1, keepdims=True), out=out), out=out)
        return np.divide(out, out.sum(1, keepdims=True), out=out)

    peers = {"jax": jitted(jax.nn.softmax, x), "numpy": with_numpy, "numba": into(softmax_kernel, out, x)}
    return Job(2 * x.nbytes, 1e-4, peers)


@reassociating
def atax_kernel(a: Array, x: Array, threads: int, out: Array) -> None:
    """Uses each row twice while it is in cache."""
    (m, n), partial_sums = a.shape, np.zeros((threads, a.shape[1]))
    for thread in prange(threads):
        sums = partial_sums[thread]
        for i in range(m * np.int64(thread) // threads, m * (np.int64(thread) + 1) // threads):
            row, product = a[i], 0.0
            for j in range(n):
                product += row[j] * x[j]
            for j in range(n):
                sums[j] += product * row[j]
    for j in range(n):
        out[j] = 0.0
        for thread in range(threads):
            out[j] += partial_sums[thread, j]


def atax(small: bool) -> Job:
    m, n = (200, 250) if small else (4000, 5000)
    a, x, out = uniform((m, n), 1) - 0.5, uniform((n,), 2), np.zeros(n)
    peers = {
        "numba": into(atax_kernel, out, a, x, THREADS),
        "jax": jitted(lambda a, x: (a @ x) @ a, a, x),
        "blas": lambda: np.matmul(a @ x, a, out=out),
    }
    return Job(a.nbytes + 2 * x.nbytes, 1e-9, peers)


def gemm(small: bool) -> Job:
    m, n, k = (100, 110, 120) if small else (1000, 1100, 1200)
    a, b, c = (uniform(shape, seed, np.float32) - 0.5 for seed, shape in enumerate([(m, k), (k, n), (m, n)], 1))
    out = np.zeros_like(c)

    def with_blas() -> Array:
        out[:] = c
        return scipy.linalg.blas.sgemm(1.5, b.T, a.T, 1.2, out.T, overwrite_c=True).T

    peers = {"jax": jitted(lambda a, b, c: 1.5 * (a @ b) + 1.2 * c, a, b, c), "blas": with_blas}
    return Job(a.nbytes + b.nbytes + 2 * c.nbytes, 1e-4, peers)


@reassociating
def nbody_kernel(x: Array, y: Array, z: Array, mass: Array, out: Array) -> None:
    for i in prange(x.size):
        ax = ay = az = 0.0
        for j in range(x.size):
            dx, dy, dz = x[j] - x[i], y[j] - y[i], z[j] - z[i]
            squared = dx * dx + dy * dy + dz * dz + 0.01
            scale = mass[j] / (squared * np.sqrt(squared))
            ax, ay, az = ax + dx * scale, ay + dy * scale, az + dz * scale
        out[0, i], out[1, i], out[2, i] = ax, ay, az


def nbody(small: bool) -> Job:
    n = 200 if small else 4096
    bodies = [uniform((n,), seed) for seed in (1, 2, 3, 4)]

    def broadcast(x: Any, y: Any, z: Any, mass: Any) -> Any:
        gaps = [axis - axis[:, None] for axis in (x, y, z)]
        squared = sum(gap * gap for gap in gaps) + 0.01
        return tuple((gap * (mass / (squared * jnp.sqrt(squared)))).sum(1) for gap in gaps)

    with_numba = into(nbody_kernel, np.zeros((3, n)), *bodies)
    return Job(56 * n, 1e-9, {"numba": lambda: tuple(with_numba()), "jax": jitted(broadcast, *bodies)})


@parallel
def spmv_kernel(starts: Array, columns: Array, values: Array, x: Array, out: Array) -> None:
    for row in prange(out.size):
        total = 0.0
        for k in range(np.uint64(starts[row]), np.uint64(starts[row + 1])):
            total += values[k] * x[columns[k]]
        out[row] = total


def spmv(small: bool) -> Job:
    n = 2048 if small else 262_144
    starts = np.concatenate([[0], np.cumsum(1 + hashes(n, 1) % 63)]).astype(np.uint32)
    entries = int(starts[-1])
    columns, values, x = hashes(entries, 2) % n, uniform((entries,), 3), uniform((n,), 4)
    matrix = scipy.sparse.csr_array((values, columns.view(np.int32), starts.view(np.int32)), (n, n))
    peers = {"numba": into(spmv_kernel, np.zeros(n), starts, columns, values, x), "scipy": lambda: matrix @ x}
    return Job(12 * entries + 20 * n + 4, 1e-9, peers)


@parallel
def hist_kernel(data: Array, radius: Array, low: float, high: float, threads: int, out: Array) -> None:
    """Each thread has its own bins."""
    n, bins = data.size, out.size
    counts, sums, per_unit = np.zeros((threads, bins), np.uint32), np.zeros((threads, bins)), bins / (high - low)
    for thread in prange(threads):
        first, end = n * np.int64(thread) // threads, n * (np.int64(thread) + 1) // threads
        radii, values, count, total = radius[first:end], data[first:end], counts[thread], sums[thread]
        for i in range(radii.size):
            unclamped: Any = np.int64((radii[i] - low) * per_unit)
            chosen = np.uint32(min(unclamped, bins - 1))
            count[chosen] += 1
            total[chosen] += values[i]
    for place in range(bins):
        members, whole = 0, 0.0
        for thread in range(threads):
            members, whole = members + counts[thread, place], whole + sums[thread, place]
        out[place] = whole / members


def azimint_hist(small: bool) -> Job:
    n, bins = 40_000 if small else 4_000_000, 1000
    data, radius, out = uniform((n,), 1), uniform((n,), 2), np.zeros(bins)

    def binned(xp: Any, count: Callable[..., Any], data: Any, radius: Any) -> Any:
        low, high = radius.min(), radius.max()
        places = xp.minimum(((radius - low) * (bins / (high - low))).astype(np.int32), bins - 1)
        return count(places, data) / count(places)

    peers: dict[str, Run] = {
        "numba": lambda: into(hist_kernel, out, data, radius, radius.min(), radius.max(), THREADS)(),
        "jax": jitted(partial(binned, jnp, partial(jnp.bincount, length=bins)), data, radius),
        "numpy": partial(binned, np, np.bincount, data, radius),
    }
    return Job(16 * n + 8 * bins, 1e-9, peers)


@serial
def running_sum(x: Array, total: float, out: Array) -> None:
    for i in range(x.size):
        total += x[i]
        out[i] = total


@reassociating
def running_sum_in_parts(x: Array, threads: int, out: Array) -> None:
    """All threads add up each part but the last, and then each thread scans a part."""
    size, before = -(-x.size // threads), np.zeros(threads)
    for part in range(threads - 1):
        values, total = x[part * size : (part + 1) * size], 0.0
        for i in prange(values.size):
            total += values[i]
        before[part + 1] = before[part] + total
    for thread in prange(threads):
        first = np.int64(thread) * size
        running_sum(x[first : first + size], before[thread], out[first : first + size])


def cumsum(small: bool) -> Job:
    x = uniform((50_000 if small else 16_000_000,), 1) - 0.5
    out = np.zeros_like(x)
    peers = {"numba": into(running_sum_in_parts, out, x, THREADS), "numba-serial": into(running_sum, out, x, 0.0)}
    return Job(2 * x.nbytes, 1e-9, peers | {"numpy": lambda: np.cumsum(x, out=out), "jax": jitted(jnp.cumsum, x)})
