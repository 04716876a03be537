"""These are the peers of the suite's elementwise jobs. `arc_distance` and `mandelbrot` follow NPBench."""

from functools import partial
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from numba import prange
from suite_harness import Array, Job, hashes, into, jitted, parallel, uniform


@parallel
def arc_kernel(theta_1: Array, phi_1: Array, theta_2: Array, phi_2: Array, out: Array) -> None:
    for i in prange(out.size):
        a, b = np.sin((theta_2[i] - theta_1[i]) / 2), np.sin((phi_2[i] - phi_1[i]) / 2)
        h = a * a + np.cos(theta_1[i]) * np.cos(theta_2[i]) * (b * b)
        out[i] = 2 * np.arctan2(np.sqrt(h), np.sqrt(1 - h))


def arc_distance(small: bool) -> Job:
    n = 10_000 if small else 1_000_000
    angles = [uniform((n,), seed) for seed in (1, 2, 3, 4)]

    def arc(xp: Any, theta_1: Any, phi_1: Any, theta_2: Any, phi_2: Any) -> Any:
        h = xp.sin((theta_2 - theta_1) / 2) ** 2 + xp.cos(theta_1) * xp.cos(theta_2) * xp.sin((phi_2 - phi_1) / 2) ** 2
        return 2 * xp.arctan2(xp.sqrt(h), xp.sqrt(1 - h))

    peers = {"numba": into(arc_kernel, np.zeros(n), *angles), "jax": jitted(partial(arc, jnp), *angles)}
    return Job(40 * n, 1e-9, peers | {"numpy": partial(arc, np, *angles)})


@parallel
def mandelbrot_kernel(limit: int, out: Array) -> None:
    n = len(out)
    for row in prange(n):
        for column in range(n):
            cx, cy, x, y, steps = -2.25 + column * (3.0 / (n - 1)), -1.25 + row * (2.5 / (n - 1)), 0.0, 0.0, 0
            while steps < limit and x * x + y * y < 4.0:
                x, y, steps = x * x - y * y + cx, 2.0 * x * y + cy, steps + 1
            out[row, column] = steps


def mandelbrot(small: bool) -> Job:
    n, limit = (125, 60) if small else (1000, 200)

    def masked(cx: Any, cy: Any) -> Any:
        def advance(_: Any, state: Any) -> Any:
            x, y, steps = state
            live = x * x + y * y < 4.0
            return jnp.where(live, x * x - y * y + cx, x), jnp.where(live, 2.0 * x * y + cy[:, None], y), steps + live

        return jax.lax.fori_loop(0, limit, advance, (*jnp.zeros((2, n, n)), jnp.zeros((n, n), jnp.uint32)))[2]

    axes = -2.25 + np.arange(n) * (3.0 / (n - 1)), -1.25 + np.arange(n) * (2.5 / (n - 1))
    return Job(
        4 * n * n,
        1e-9,
        {"numba": into(mandelbrot_kernel, np.zeros((n, n), np.uint32), limit), "jax": jitted(masked, *axes)},
    )


@parallel
def gray_kernel(rows: Array, out: Array) -> None:
    """Each row of the image is flat, so that the stride of 3 is a constant."""
    for y in prange(len(out)):
        row, gray = rows[y], out[y]
        for x in range(gray.size):
            gray[x] = np.uint16(77 * row[3 * x] + 150 * row[3 * x + 1] + 29 * row[3 * x + 2] + 128) >> 8


def rgb_to_gray(small: bool) -> Job:
    h, w = (120, 200) if small else (4320, 7680)
    image = hashes(h * w * 3, 1).astype(np.uint8).reshape(h, w, 3)

    def luma(image: Any) -> Any:
        r, g, b = (image[..., channel].astype(jnp.uint16) for channel in range(3))
        return ((77 * r + 150 * g + 29 * b + 128) >> 8).astype(jnp.uint8)

    peers = {
        "numba": into(gray_kernel, np.zeros((h, w), np.uint8), image.reshape(h, 3 * w)),
        "jax": jitted(luma, image),
    }
    return Job(4 * h * w, 1e-9, peers)


@parallel
def transpose_kernel(a: Array, out: Array) -> None:
    """Copies tiles of 64 x 64, so that both arrays stay in cache."""
    m, n = a.shape
    for band in prange(-(-n // 64)):
        left = np.int64(band) * 64
        for top in range(0, m, 64):
            source, target = a[top : top + 64, left : left + 64], out[left : left + 64, top : top + 64]
            for j in range(target.shape[0]):
                for i in range(target.shape[1]):
                    target[j, i] = source[i, j]


def transpose(small: bool) -> Job:
    m, n = (200, 250) if small else (4000, 5000)
    a, out = uniform((m, n), 1, np.float32), np.zeros((n, m), np.float32)
    peers = {"numba": into(transpose_kernel, out, a), "jax": jitted(jnp.transpose, a)}
    return Job(2 * a.nbytes, 1e-9, peers | {"numpy": into(lambda a, out: np.copyto(out, a.T), out, a)})
