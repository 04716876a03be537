"""These are the peers of the suite's stencils, which follow PolyBench and NPBench."""

from collections.abc import Callable
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from numba import prange
from suite_harness import Array, Job, Run, inline, into, jitted, parallel, uniform


def stepped(kernel: Callable[[Array, Array], None], start: Array, steps: int) -> Run:
    """The kernel writes only the interior, so both buffers keep the rim of `start`."""
    buffers = start.copy(), start.copy()

    def run() -> Array:
        state = start
        for step in range(steps):
            kernel(state, buffers[step % 2])
            state = buffers[step % 2]
        return state

    return run


def stepped_jax(interior: Callable[[Any], Any], start: Array, steps: int) -> Run:
    def step(a: Any) -> Any:
        return jnp.where(jnp.pad(jnp.ones([n - 2 for n in a.shape], bool), 1), jnp.pad(interior(a), 1), a)

    return jitted(lambda a: jax.lax.fori_loop(0, steps // 2, lambda _, a: step(step(a)), a), start)


@parallel
def jacobi_step(a: Array, b: Array) -> None:
    for i in prange(a.shape[0] - 2):
        above, here, below, out = a[i], a[i + 1], a[i + 2], b[i + 1]
        for j in range(a.shape[1] - 2):
            out[j + 1] = 0.2 * (here[j + 1] + here[j] + here[j + 2] + below[j + 1] + above[j + 1])


def jacobi_2d(small: bool) -> Job:
    n, steps = (150, 6) if small else (700, 200)
    a = uniform((n, n), 1)

    def interior(a: Any) -> Any:
        return 0.2 * (a[1:-1, 1:-1] + a[1:-1, :-2] + a[1:-1, 2:] + a[2:, 1:-1] + a[:-2, 1:-1])

    return Job(
        16 * a.size * steps, 1e-9, {"numba": stepped(jacobi_step, a, steps), "jax": stepped_jax(interior, a, steps)}
    )


@parallel
def heat_step(a: Array, b: Array) -> None:
    for i in prange(a.shape[0] - 2):
        for j in range(a.shape[1] - 2):
            for k in range(a.shape[2] - 2):
                own = a[i + 1, j + 1, k + 1]
                b[i + 1, j + 1, k + 1] = (
                    0.125 * (a[i + 2, j + 1, k + 1] - 2.0 * own + a[i, j + 1, k + 1])
                    + 0.125 * (a[i + 1, j + 2, k + 1] - 2.0 * own + a[i + 1, j, k + 1])
                    + 0.125 * (a[i + 1, j + 1, k + 2] - 2.0 * own + a[i + 1, j + 1, k])
                    + own
                )


def heat_3d(small: bool) -> Job:
    n, steps = (25, 4) if small else (120, 40)
    a, c = uniform((n, n, n), 1), slice(1, -1)

    def interior(a: Any) -> Any:
        pairs = (a[2:, c, c], a[:-2, c, c]), (a[c, 2:, c], a[c, :-2, c]), (a[c, c, 2:], a[c, c, :-2])
        return sum(0.125 * (after - 2.0 * a[c, c, c] + before) for after, before in pairs) + a[c, c, c]

    return Job(
        16 * a.size * steps, 1e-9, {"numba": stepped(heat_step, a, steps), "jax": stepped_jax(interior, a, steps)}
    )


@parallel
def fdtd_step(ex: Array, ey: Array, hz: Array, source: float) -> None:
    n, m = hz.shape
    for row in prange(n):
        i = np.int64(row)
        x, y, here, above = ex[i], ey[i], hz[i], hz[i - 1]
        for j in range(m):
            y[j] = source if i == 0 else y[j] - 0.5 * (here[j] - above[j])
        for j in range(m - 1):
            x[j + 1] -= 0.5 * (here[j + 1] - here[j])
    for i in prange(n - 1):
        x, y, below, here = ex[i], ey[i], ey[i + 1], hz[i]
        for j in range(m - 1):
            here[j] -= 0.7 * (x[j + 1] - x[j] + below[j] - y[j])


def fdtd_2d(small: bool) -> Job:
    shape, steps = ((100, 220), 5) if small else ((1000, 1200), 40)
    start = [uniform(shape, seed) for seed in (1, 2, 3)]
    fields = tuple(field.copy() for field in start)

    def with_numba() -> tuple[Array, ...]:
        for field, initial in zip(fields, start, strict=True):
            field[:] = initial
        for step in range(steps):
            fdtd_step(*fields, float(step))
        return fields

    def advance(step: Any, state: Any) -> Any:
        ex, ey, hz = state
        ey = jnp.concatenate([jnp.full((1, shape[1]), step, float), ey[1:] - 0.5 * (hz[1:] - hz[:-1])])
        ex = ex - jnp.pad(0.5 * (hz[:, 1:] - hz[:, :-1]), ((0, 0), (1, 0)))
        return ex, ey, hz - jnp.pad(0.7 * (ex[:-1, 1:] - ex[:-1, :-1] + ey[1:, :-1] - ey[:-1, :-1]), (0, 1))

    with_jax = jitted(lambda *state: jax.lax.fori_loop(0, steps, advance, state), *start)
    return Job(48 * start[0].size * steps, 1e-9, {"numba": with_numba, "jax": with_jax})


@inline
def laplacian(u: Array, i: int, j: int, k: int) -> float:
    """The centre is (i + 1, j + 1), so that no index is a difference, which Numba would test for wrapping."""
    return 4.0 * u[i + 1, j + 1, k] - (u[i + 2, j + 1, k] + u[i, j + 1, k] + u[i + 1, j + 2, k] + u[i + 1, j, k])


@inline
def limited(flux: float, slope: float) -> float:
    return 0.0 if flux * slope > 0.0 else flux


@parallel
def hdiff_kernel(u: Array, coefficient: Array, out: Array) -> None:
    for row in prange(out.shape[0]):
        i = np.int64(row)
        for j in range(out.shape[1]):
            for k in range(out.shape[2]):
                own, centre = u[i + 2, j + 2, k], laplacian(u, i + 1, j + 1, k)
                south = limited(laplacian(u, i + 2, j + 1, k) - centre, u[i + 3, j + 2, k] - own)
                north = limited(centre - laplacian(u, i, j + 1, k), own - u[i + 1, j + 2, k])
                east = limited(laplacian(u, i + 1, j + 2, k) - centre, u[i + 2, j + 3, k] - own)
                west = limited(centre - laplacian(u, i + 1, j, k), own - u[i + 2, j + 1, k])
                out[i, j, k] = own - coefficient[i, j, k] * (south - north + east - west)


def hdiff(small: bool) -> Job:
    n, levels = (20, 60) if small else (256, 160)
    u = uniform((n + 4, n + 4, levels), 1)
    coefficient = uniform(u.shape, 2)[2:-2, 2:-2].copy()

    def staged(u: Any, coefficient: Any) -> Any:
        v = u[1:-1, 1:-1]
        lap = 4.0 * v - (u[2:, 1:-1] + u[:-2, 1:-1] + u[1:-1, 2:] + u[1:-1, :-2])
        x, y = jnp.diff(lap[:, 1:-1], axis=0), jnp.diff(lap[1:-1], axis=1)
        x, y = jnp.where(x * jnp.diff(v[:, 1:-1], axis=0) > 0, 0, x), jnp.where(y * jnp.diff(v[1:-1], axis=1) > 0, 0, y)
        return v[1:-1, 1:-1] - coefficient * (x[1:] - x[:-1] + y[:, 1:] - y[:, :-1])

    peers = {
        "numba": into(hdiff_kernel, np.zeros_like(coefficient), u, coefficient),
        "jax": jitted(staged, u, coefficient),
    }
    return Job(u.nbytes + 2 * coefficient.nbytes, 1e-9, peers)


@parallel
def conv_kernel(image: Array, weights: Array, out: Array) -> None:
    """Adds one padded row of the image at a time to a row of the output, so that the vectors run along it."""
    h, w = image.shape
    for row in prange(h):
        y: Any = np.int64(row)
        padded, sums = np.zeros(w + 6, np.float32), out[row]
        sums[:] = 0
        for i in range(max(0, y + 4 - h), min(7, y + 4)):
            source, taps = image[y + 3 - i], weights[i].copy()
            for x in range(w):
                padded[x + 3] = source[x]
            a, b, c, d, e, f, g = taps[0], taps[1], taps[2], taps[3], taps[4], taps[5], taps[6]
            for x in range(w):
                first = sums[x] + a * padded[x + 6] + b * padded[x + 5] + c * padded[x + 4]
                sums[x] = first + d * padded[x + 3] + e * padded[x + 2] + f * padded[x + 1] + g * padded[x]


def conv2d(small: bool) -> Job:
    h, w = (70, 200) if small else (2160, 3840)
    image, weights = uniform((h, w), 1, np.float32), uniform((7, 7), 2, np.float32) - 0.5

    def shifted(image: Any, weights: Any) -> Any:
        padded = jnp.pad(image, 3)
        return sum(weights[i, j] * padded[6 - i : 6 - i + h, 6 - j : 6 - j + w] for i in range(7) for j in range(7))

    peers = {"numba": into(conv_kernel, np.zeros_like(image), image, weights), "jax": jitted(shifted, image, weights)}
    return Job(2 * image.nbytes + weights.nbytes, 1e-4, peers)
