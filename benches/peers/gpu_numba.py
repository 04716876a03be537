"""numba-cuda, with kernels in the style of its manual: a thread for each element, and coalesced accesses."""

import math
from collections.abc import Callable
from typing import Any

import numpy as np
from numba import cuda, float32, float64

THREADS, MASK_THREADS = 256, 128
# A block of the wave, across and down.
WAVE_BLOCK = (32, 8)
TILE, PADDED_TILE = 16, 17


@cuda.jit
def add_one(values: Any) -> None:
    i = cuda.grid(1)
    if i < values.size:
        values[i] += 1


@cuda.jit
def add_squared_errors(a: Any, b: Any, total: Any) -> None:
    sums, thread, own = cuda.shared.array(THREADS, float32), cuda.threadIdx.x, float32(0)
    for i in range(cuda.grid(1), a.size, cuda.gridsize(1)):
        own += (a[i] - b[i]) * (a[i] - b[i])
    sums[thread] = own
    half = THREADS // 2
    while half > 0:
        cuda.syncthreads()
        if thread < half:
            sums[thread] += sums[thread + half]
        half //= 2
    if thread == 0:
        cuda.atomic.add(total, 0, sums[0])


@cuda.jit
def take_rows(table: Any, rows: Any, out: Any) -> None:
    """A block for each row. Only a row shorter than THREADS may have fewer."""
    row = rows[cuda.blockIdx.x]
    for k in range(cuda.threadIdx.x, table.shape[1], THREADS):
        out[cuda.blockIdx.x, k] = table[row, k]


@cuda.jit
def take_masks(table: Any, positions: Any, out: Any) -> None:
    r = cuda.blockIdx.x
    mask = table[positions[r, 0], positions[r, 1], positions[r, 2]]
    for k in range(cuda.threadIdx.x, mask.size, MASK_THREADS):
        out[r, k] = mask[k]


@cuda.jit
def wave_step(u: Any, previous: Any, out: Any) -> None:
    x, y = cuda.grid(2)
    height, width = u.shape
    if y < height and x < width:
        below = u[y + 1, x] if y + 1 < height else float32(0)
        above = u[y - 1, x] if y > 0 else float32(0)
        right = u[y, x + 1] if x + 1 < width else float32(0)
        left = u[y, x - 1] if x > 0 else float32(0)
        out[y, x] = (below + above + right + left) * float32(0.5) - previous[y, x]


def pairwise(is_distance: bool) -> Any:
    @cuda.jit
    def kernel(x: Any, y: Any, out: Any) -> None:
        xs = cuda.shared.array((TILE, TILE), float64)
        ys = cuda.shared.array((TILE, PADDED_TILE), float64)
        across, down = cuda.threadIdx.x, cuda.threadIdx.y
        top, left = cuda.blockIdx.y * TILE, cuda.blockIdx.x * TILE
        total = 0.0
        for start in range(0, x.shape[1], TILE):
            k = start + across
            xs[down, across] = x[top + down, k] if top + down < x.shape[0] and k < x.shape[1] else 0.0
            ys[down, across] = y[left + down, k] if left + down < y.shape[0] and k < x.shape[1] else 0.0
            cuda.syncthreads()
            for k in range(TILE):
                a, b = xs[down, k], ys[across, k]
                total += (a - b) * (a - b) if is_distance else a * b
            cuda.syncthreads()
        if top + down < x.shape[0] and left + across < y.shape[0]:
            out[top + down, left + across] = math.sqrt(total) if is_distance else total

    return kernel


def blocks(count: int, size: int) -> int:
    return -(-count // size)


class Library:
    def __init__(self, on_cpu: bool) -> None:
        # Its simulator makes a Python thread for each thread of a block.
        self.reducing_blocks = 2 if on_cpu else 8 * cuda.get_current_device().MULTIPROCESSOR_COUNT

    def upload(self, array: np.ndarray) -> Any:
        return cuda.to_device(array)

    def download(self, array: Any) -> Any:
        return array.copy_to_host()

    def wait(self, _: Any) -> None:
        cuda.synchronize()

    def add_one(self, values: Any) -> Callable[[], Any]:
        def run() -> Any:
            add_one[blocks(values.size, THREADS), THREADS](values)
            return values

        return run

    def squared_error(self, a: Any, b: Any) -> Callable[[], Any]:
        total, zero = cuda.device_array(1, np.float32), np.zeros(1, np.float32)

        def run() -> Any:
            total.copy_to_device(zero)
            add_squared_errors[self.reducing_blocks, THREADS](a, b, total)
            return total

        return run

    def replay(self, fields: list[Any], count: int) -> Callable[[Any], Any]:
        outs = [cuda.device_array((count, *field.shape[1:]), field.dtype) for field in fields]
        pairs = [
            [array.reshape(len(array), array.size // len(array)) for array in pair]
            for pair in zip(fields, outs, strict=True)
        ]

        def run(rows: Any) -> Any:
            for table, out in pairs:
                take_rows[count, min(THREADS, 32 * blocks(table.shape[1], 32))](table, rows, out)
            return outs

        return run

    def masks(self, table: Any, count: int) -> Callable[[Any], Any]:
        out = cuda.device_array((count, table.shape[3]), table.dtype)

        def run(positions: Any) -> Any:
            take_masks[count, MASK_THREADS](table, positions, out)
            return out

        return run

    def fdtd(self, grid: Any, steps: int) -> Callable[[], Any]:
        zeros = cuda.to_device(np.zeros(grid.shape, np.float32))
        buffers = [cuda.device_array(grid.shape, np.float32) for _ in range(2)]
        launch = wave_step[(blocks(grid.shape[1], WAVE_BLOCK[0]), blocks(grid.shape[0], WAVE_BLOCK[1])), WAVE_BLOCK]

        def run() -> Any:
            u, previous = grid, zeros
            for step in range(steps):
                launch(u, previous, buffers[step % 2])
                u, previous = buffers[step % 2], u
            return u

        return run

    def mahalanobis(self, queries: Any, points: Any, factor: Any) -> Callable[[], Any]:
        dot, distance = pairwise(is_distance=False), pairwise(is_distance=True)
        columns = cuda.to_device(factor.copy_to_host().T.copy())
        x, y, out = (cuda.device_array(shape) for shape in [queries.shape, points.shape, (len(queries), len(points))])

        def run() -> Any:
            for kernel, a, b, into in [(dot, queries, columns, x), (dot, points, columns, y), (distance, x, y, out)]:
                kernel[(blocks(len(b), TILE), blocks(len(a), TILE)), (TILE, TILE)](a, b, into)
            return out

        return run
