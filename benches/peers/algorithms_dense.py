"""The CPU peers of `benches/suite/algorithms/dense.rs`."""

from collections.abc import Callable

import jax.numpy as jnp
import numba as nb
import numpy as np
from scipy import ndimage, sparse
from scipy.sparse import linalg
from suite_harness import THREADS, Array, Job, hashes, inline, into, jitted, parallel, reassociating, uniform


def batched_matmul(small: bool) -> Job:
    shape = (3, 40, 40) if small else (64, 256, 256)
    a, b, out = (uniform(shape, seed, np.float32) for seed in (1, 2, 0))
    return Job(3 * a.nbytes, 1e-3, {"blas": lambda: np.matmul(a, b, out=out), "jax": jitted(jnp.matmul, a, b)})


@parallel
def count_labels(labels: Array, out: Array) -> None:
    private = np.zeros((THREADS, out.size + 16), np.int64)
    for thread in nb.prange(THREADS):
        for label in labels[thread * labels.size // THREADS : (thread + 1) * labels.size // THREADS]:
            private[thread, label] += 1
    out[:] = private.sum(0)[: out.size]


def bincount(small: bool) -> Job:
    labels, out = (hashes(20_000 if small else 1 << 24, 1) % 1000).astype(np.int32), np.empty(1000, np.int64)
    peers = {"numpy": lambda: np.bincount(labels, minlength=1000), "numba": into(count_labels, out, labels)}
    return Job(labels.nbytes + out.nbytes, 1e-12, peers)


@parallel
def weigh(x: Array, weights: Array, low: float, high: float, out: Array) -> None:
    """Each thread has its own sums, so the last bits depend on the number of threads."""
    private, per_unit = np.zeros((THREADS, out.size + 16)), out.size / (high - low)
    for thread in nb.prange(THREADS):
        for i in range(thread * x.size // THREADS, (thread + 1) * x.size // THREADS):
            if low <= x[i] <= high:
                private[thread, min(int((x[i] - low) * per_unit), out.size - 1)] += weights[i]
    out[:] = private.sum(0)[: out.size]


def weighted_histogram(small: bool) -> Job:
    x, weights = (uniform((20_000 if small else 1 << 23,), seed) for seed in (1, 2))
    peers = {
        "numpy": lambda: np.histogram(x, 384, (0.125, 0.875), weights=weights)[0],
        "numba": into(weigh, np.empty(384), x, weights, 0.125, 0.875),
    }
    return Job(2 * x.nbytes + 8 * 384, 1e-8, peers)


@inline
def clamp(index: int, length: int) -> int:
    return min(max(index, 0), length - 1)


@parallel
def interpolate(image: Array, y: Array, x: Array, out: Array) -> None:
    (height, width), one = image.shape, np.float32(1)
    for i in nb.prange(out.shape[0]):
        for j in range(out.shape[1]):
            row, column = np.floor(y[i, j]), np.floor(x[i, j])
            down, across = y[i, j] - row, x[i, j] - column
            top, bottom = clamp(int(row), height), clamp(int(row) + 1, height)
            left, right = clamp(int(column), width), clamp(int(column) + 1, width)
            above = (one - across) * image[top, left] + across * image[top, right]
            below = (one - across) * image[bottom, left] + across * image[bottom, right]
            out[i, j] = (one - down) * above + down * below


def bilinear(small: bool) -> Job:
    side = 64 if small else 2048
    image, (rows, columns) = uniform((side, side), 1, np.float32), np.indices((side, side)) - side / 2
    places = np.array([side / 2 + 0.96 * rows - 0.28 * columns, side / 2 + 0.28 * rows + 0.96 * columns], np.float32)
    out = np.empty_like(image)
    peers = {
        "scipy": into(lambda out: ndimage.map_coordinates(image, places, out, order=1, mode="nearest"), out),
        "numba": into(interpolate, out, image, *places),
    }
    return Job(4 * image.nbytes, 1e-4, peers)


@parallel
def median_by_selection(image: Array, size: int, out: Array) -> None:
    (height, width), radius = image.shape, size // 2
    for i in nb.prange(height):
        box = np.empty(size * size, image.dtype)
        for j in range(width):
            for y in range(size):
                for x in range(size):
                    box[y * size + x] = image[clamp(i + y - radius, height), clamp(j + x - radius, width)]
            out[i, j] = np.median(box)


def median(size: int, side: int) -> Job:
    image = uniform((side, side), 1, np.float32)
    out = np.empty_like(image)
    peers = {
        "scipy": into(lambda out: ndimage.median_filter(image, size, output=out, mode="nearest"), out),
        "numba": into(median_by_selection, out, image, size),
    }
    return Job(2 * image.nbytes, 1e-12, peers)


def median_3x3(small: bool) -> Job:
    return median(3, 40 if small else 2048)


def median_5x5(small: bool) -> Job:
    return median(5, 40 if small else 1024)


def median_11x11(small: bool) -> Job:
    return median(11, 40 if small else 512)


@reassociating
def descend(b: Array, x: Array) -> int:
    """Each step is three trips over the arrays. The direction has a rim of zeros."""
    n, steps = len(b), 0
    x[:] = 0.0
    r, p, image, square = b.copy(), np.zeros((n + 2, n + 2)), np.empty_like(b), (b * b).sum()
    p[1:-1, 1:-1], goal = b, 1e-16 * square
    while square > goal:
        curvature, following = 0.0, 0.0
        for i in nb.prange(n):
            for j in range(n):
                around = p[i, j + 1] + p[i + 2, j + 1] + p[i + 1, j] + p[i + 1, j + 2]
                image[i, j] = 4.0 * p[i + 1, j + 1] - around
                curvature += p[i + 1, j + 1] * image[i, j]
        length = square / curvature
        for i in nb.prange(n):
            for j in range(n):
                r[i, j] -= length * image[i, j]
                following += r[i, j] * r[i, j]
        kept = following / square
        for i in nb.prange(n):
            for j in range(n):
                x[i, j] += length * p[i + 1, j + 1]
                p[i + 1, j + 1] = r[i, j] + kept * p[i + 1, j + 1]
        square, steps = following, steps + 1
    return steps


def conjugate_gradients(small: bool) -> Job:
    n = 12 if small else 400
    b, out = uniform((n, n), 1), np.empty((n, n))
    line = sparse.diags_array([-1.0, 2.0, -1.0], offsets=[-1, 0, 1], shape=(n, n))
    matrix = sparse.kronsum(line, line, format="csr")
    peers = {"scipy": lambda: linalg.cg(matrix, b.ravel(), rtol=1e-8)[0], "numba": into(descend, out, b)}
    return Job(6 * b.nbytes * descend(b, out), 1e-6, peers)


@parallel
def probed_wave(start: Array, ys: Array, xs: Array, trace: Array) -> None:
    """Both fields have a rim of zeros."""
    n = len(start)
    u, previous = np.zeros((n + 2, n + 2), np.float32), np.zeros((n + 2, n + 2), np.float32)
    u[1:-1, 1:-1] = start
    for step in range(len(trace)):
        for i in nb.prange(n):
            for j in range(n):
                around = u[i + 2, j + 1] + u[i, j + 1] + u[i + 1, j + 2] + u[i + 1, j]
                previous[i + 1, j + 1] = around * np.float32(0.5) - previous[i + 1, j + 1]
        u, previous = previous, u
        for k in range(len(ys)):
            trace[step, k] = u[ys[k] + 1, xs[k] + 1]


def recorded_wave(small: bool) -> Job:
    side, steps, probes = (64, 10, 8) if small else (2048, 200, 100)
    start, (ys, xs) = uniform((side, side), 1, np.float32), (hashes(probes, seed) % side for seed in (2, 3))
    run = into(probed_wave, np.empty((steps, probes), np.float32), start, ys, xs)
    return Job(3 * start.nbytes * steps, 1e-12, {"numba": run})


JOBS: list[Callable[[bool], Job]] = [batched_matmul, bincount, weighted_histogram, bilinear]
JOBS += [median_3x3, median_5x5, median_11x11, conjugate_gradients, recorded_wave]
