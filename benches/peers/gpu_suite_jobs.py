"""The jobs of `benches/suite` as array operations, with the same sizes and inputs.

Each gives its run, and the fraction by which its checksum may differ from ours. A library may add in any order, and
may fuse a multiplication with an addition.
"""

import math
from collections.abc import Callable
from typing import Any

import numpy as np
from gpu_suite_dialects import Dialect

Job = tuple[Callable[[], Any], float]
DOUBLE, SINGLE = 1e-8, 1e-3
INNER, BEFORE, AFTER = slice(1, -1), slice(None, -2), slice(2, None)


def hashes(count: int, seed: int) -> np.ndarray:
    x = np.arange(count, dtype=np.uint32) + np.uint32(seed * 0x9E3779B9 % 2**32)
    x = (x ^ (x >> 16)) * np.uint32(0x7FEB352D)
    x = (x ^ (x >> 15)) * np.uint32(0x846CA68B)
    return x ^ (x >> 16)


def uniform(shape: tuple[int, ...], seed: int, dtype: type = np.float64) -> np.ndarray:
    return ((hashes(math.prod(shape), seed) >> 8).astype(dtype) / dtype(1 << 24)).reshape(shape)


def relaxed(dialect: Dialect, start: np.ndarray, steps: int, of_star: Callable[..., Any]) -> Job:
    """`of_star` is given a cell, and then the cells after and before it along each axis. The rim never changes."""
    inner, combine = (INNER,) * start.ndim, dialect.fuse(of_star)
    sides = [(*inner[:axis], side, *inner[axis + 1 :]) for axis in range(start.ndim) for side in (AFTER, BEFORE)]

    def two_steps(_: Any, a: Any, b: Any) -> Any:
        b = dialect.assign(b, inner, combine(a[inner], *[a[side] for side in sides]))
        return dialect.assign(a, inner, combine(b[inner], *[b[side] for side in sides])), b

    run = dialect.repeated(two_steps, steps // 2, start, start)
    return lambda: run()[0], DOUBLE


def jacobi_2d(dialect: Dialect, small: bool) -> Job:
    def mean(own: Any, below: Any, above: Any, right: Any, left: Any) -> Any:
        return 0.2 * (own + left + right + below + above)

    n, steps = (150, 6) if small else (700, 200)
    return relaxed(dialect, uniform((n, n), 1), steps, mean)


def heat_3d(dialect: Dialect, small: bool) -> Job:
    def diffuse(own: Any, a: Any, b: Any, c: Any, d: Any, e: Any, f: Any) -> Any:
        return 0.125 * (a - 2.0 * own + b) + 0.125 * (c - 2.0 * own + d) + 0.125 * (e - 2.0 * own + f) + own

    n, steps = (25, 4) if small else (120, 40)
    return relaxed(dialect, uniform((n, n, n), 1), steps, diffuse)


def fdtd_2d(dialect: Dialect, small: bool) -> Job:
    @dialect.fuse
    def electric(own: Any, here: Any, before: Any) -> Any:
        return own - 0.5 * (here - before)

    @dialect.fuse
    def magnetic(own: Any, right: Any, x: Any, below: Any, y: Any) -> Any:
        return own - 0.7 * (right - x + below - y)

    later, earlier = slice(1, None), slice(None, -1)

    def step(number: Any, ex: Any, ey: Any, hz: Any) -> Any:
        ey = dialect.assign(dialect.assign(ey, 0, number), later, electric(ey[1:], hz[1:], hz[:-1]))
        ex = dialect.assign(ex, (slice(None), later), electric(ex[:, 1:], hz[:, 1:], hz[:, :-1]))
        new = magnetic(hz[:-1, :-1], ex[:-1, 1:], ex[:-1, :-1], ey[1:, :-1], ey[:-1, :-1])
        return ex, ey, dialect.assign(hz, (earlier, earlier), new)

    shape, steps = ((100, 220), 5) if small else ((1000, 1200), 40)
    return dialect.repeated(step, steps, *(uniform(shape, seed) for seed in (1, 2, 3))), DOUBLE


def hdiff(dialect: Dialect, small: bool) -> Job:
    @dialect.fuse
    def laplacian(own: Any, a: Any, b: Any, c: Any, d: Any) -> Any:
        return 4.0 * own - (a + b + c + d)

    @dialect.fuse
    def flux(later: Any, earlier: Any, later_value: Any, earlier_value: Any) -> Any:
        return dialect.xp.where((later - earlier) * (later_value - earlier_value) > 0, 0.0, later - earlier)

    @dialect.fuse
    def diverge(own: Any, coefficient: Any, south: Any, north: Any, east: Any, west: Any) -> Any:
        return own - coefficient * (south - north + east - west)

    def diffuse(u: Any, coefficient: Any) -> Any:
        v = u[1:-1, 1:-1]
        bend = laplacian(v, u[2:, 1:-1], u[:-2, 1:-1], u[1:-1, 2:], u[1:-1, :-2])
        x = flux(bend[1:, 1:-1], bend[:-1, 1:-1], v[1:, 1:-1], v[:-1, 1:-1])
        y = flux(bend[1:-1, 1:], bend[1:-1, :-1], v[1:-1, 1:], v[1:-1, :-1])
        return diverge(v[1:-1, 1:-1], coefficient, x[1:], x[:-1], y[:, 1:], y[:, :-1])

    n, levels = (20, 60) if small else (256, 160)
    shape = (n + 4, n + 4, levels)
    return dialect.bound(diffuse, uniform(shape, 1), uniform(shape, 2)[2:-2, 2:-2].copy()), DOUBLE


def conv2d(dialect: Dialect, small: bool) -> Job:
    image = uniform((70, 200) if small else (2160, 3840), 1, np.float32)
    return dialect.bound(dialect.convolve, image, uniform((7, 7), 2, np.float32) - 0.5), SINGLE


def softmax(dialect: Dialect, small: bool) -> Job:
    x = uniform((2 * 2 * 64, 64) if small else (32 * 8 * 256, 256), 1, np.float32)
    return dialect.bound(dialect.softmax, x), SINGLE


def atax(dialect: Dialect, small: bool) -> Job:
    m, n = (200, 250) if small else (4000, 5000)
    return dialect.bound(lambda a, x: (a @ x) @ a, uniform((m, n), 1) - 0.5, uniform((n,), 2)), DOUBLE


def gemm(dialect: Dialect, small: bool) -> Job:
    m, n, k = (100, 110, 120) if small else (1000, 1100, 1200)
    matrices = (uniform(shape, seed, np.float32) - 0.5 for seed, shape in enumerate([(m, k), (k, n), (m, n)], 1))
    return dialect.bound(dialect.blended_product, *matrices), SINGLE


def arc_distance(dialect: Dialect, small: bool) -> Job:
    @dialect.fuse
    def arc(theta_1: Any, phi_1: Any, theta_2: Any, phi_2: Any) -> Any:
        xp = dialect.xp
        a, b = xp.sin((theta_2 - theta_1) / 2), xp.sin((phi_2 - phi_1) / 2)
        h = a * a + xp.cos(theta_1) * xp.cos(theta_2) * (b * b)
        return 2 * xp.arctan2(xp.sqrt(h), xp.sqrt(1 - h))

    return dialect.bound(arc, *(uniform((10_000 if small else 1_000_000,), seed) for seed in (1, 2, 3, 4))), DOUBLE


def mandelbrot(dialect: Dialect, small: bool) -> Job:
    @dialect.fuse
    def advance(x: Any, y: Any, steps: Any, cx: Any, cy: Any) -> Any:
        where, live = dialect.xp.where, x * x + y * y < 4.0
        return where(live, x * x - y * y + cx, x), where(live, 2.0 * x * y + cy, y), steps + live

    def ten_steps(_: Any, x: Any, y: Any, steps: Any, cx: Any, cy: Any) -> Any:
        for _ in range(10):
            x, y, steps = advance(x, y, steps, cx, cy)
        return x, y, steps, cx, cy

    n, limit = (125, 60) if small else (1000, 200)
    cx, cy = -2.25 + np.arange(n)[None] * (3.0 / (n - 1)), -1.25 + np.arange(n)[:, None] * (2.5 / (n - 1))
    run = dialect.repeated(ten_steps, limit // 10, np.zeros((n, n)), np.zeros((n, n)), np.zeros((n, n), "i4"), cx, cy)
    # A last bit changes the count of a few points on the set's edge.
    return lambda: run()[2], 2e-2


def nbody(dialect: Dialect, small: bool) -> Job:
    @dialect.fuse
    def pull(x: Any, y: Any, z: Any, own_x: Any, own_y: Any, own_z: Any, mass: Any) -> Any:
        dx, dy, dz = x - own_x, y - own_y, z - own_z
        squared = dx * dx + dy * dy + dz * dz + 0.01
        scale = mass / (squared * dialect.xp.sqrt(squared))
        return dx * scale, dy * scale, dz * scale

    def accelerations(x: Any, y: Any, z: Any, mass: Any) -> Any:
        pulls = pull(x[None], y[None], z[None], x[:, None], y[:, None], z[:, None], mass[None])
        return tuple(along.sum(1) for along in pulls)

    return dialect.bound(accelerations, *(uniform((200 if small else 4096,), seed) for seed in (1, 2, 3, 4))), DOUBLE


def spmv(dialect: Dialect, small: bool) -> Job:
    n = 2048 if small else 262_144
    starts = np.concatenate([[0], np.cumsum(1 + hashes(n, 1) % 63)]).astype(np.int32)
    columns, values = (hashes(int(starts[-1]), 2) % n).astype(np.int32), uniform((int(starts[-1]),), 3)
    # The libraries' matrices must have each row's columns in order, and none of them twice.
    cells, merged = np.unique(np.repeat(np.arange(n), np.diff(starts)) * n + columns, return_inverse=True)
    starts, columns = np.searchsorted(cells, np.arange(n + 1) * n).astype(np.int32), (cells % n).astype(np.int32)
    return dialect.sparse_product(starts, columns, np.bincount(merged, values), uniform((n,), 4)), DOUBLE


def azimint_hist(dialect: Dialect, small: bool) -> Job:
    n, bins = 40_000 if small else 4_000_000, 1000

    def means(data: Any, radius: Any) -> Any:
        low, high = radius.min(), radius.max()
        places = dialect.cast((radius - low) * (bins / (high - low)), "int32").clip(0, bins - 1)
        return dialect.bin_sums(places, data, bins) / dialect.bin_sums(places, None, bins)

    # A last bit may move a radius on a bin's edge.
    return dialect.bound(means, uniform((n,), 1), uniform((n,), 2)), SINGLE


def cumsum(dialect: Dialect, small: bool) -> Job:
    return dialect.bound(lambda x: x.cumsum(0), uniform((50_000 if small else 16_000_000,), 1) - 0.5), DOUBLE


def rgb_to_gray(dialect: Dialect, small: bool) -> Job:
    @dialect.fuse
    def luma(r: Any, g: Any, b: Any) -> Any:
        r, g, b = dialect.cast(r, "int32"), dialect.cast(g, "int32"), dialect.cast(b, "int32")
        return dialect.cast((77 * r + 150 * g + 29 * b + 128) >> 8, "uint8")

    h, w = (120, 200) if small else (4320, 7680)
    image = hashes(h * w * 3, 1).astype(np.uint8).reshape(h, w, 3)
    return dialect.bound(lambda image: luma(image[..., 0], image[..., 1], image[..., 2]), image), DOUBLE


def transpose(dialect: Dialect, small: bool) -> Job:
    return dialect.bound(dialect.transposed, uniform((200, 250) if small else (4000, 5000), 1, np.float32)), DOUBLE


STENCILS = [jacobi_2d, heat_3d, fdtd_2d, hdiff, conv2d]
OTHERS = [softmax, atax, gemm, arc_distance, mandelbrot, nbody, spmv, azimint_hist, cumsum, rgb_to_gray, transpose]
JOBS = {job.__name__: job for job in STENCILS + OTHERS}
