"""CuPy, with its own fusion. On the CPU NumPy stands in, and CuPy, if it is installed, still traces each fusion."""

import importlib
import importlib.util
from collections.abc import Callable
from typing import Any

import numpy as np


class Library:
    def __init__(self, on_cpu: bool) -> None:
        self.on_cpu = on_cpu
        self.xp: Any = importlib.import_module("numpy" if on_cpu else "cupy")

    def fuse(self, function: Callable[..., Any]) -> Any:
        """CuPy names the kernel after the function, so it refuses a lambda."""
        if not self.on_cpu:
            return self.xp.fuse(function)

        def rehearse(*arrays: np.ndarray) -> Any:
            if importlib.util.find_spec("cupy"):
                self.trace(function, arrays)
            return function(*arrays)

        return rehearse

    def trace(self, function: Callable[..., Any], arrays: tuple[np.ndarray, ...]) -> None:
        """Have the real CuPy make a kernel of the function, for empty arrays of these types. That needs no card."""
        cupy = self.xp = importlib.import_module("cupy")
        nowhere = cupy.cuda.MemoryPointer(cupy.cuda.UnownedMemory(0, 0, None, 0), 0)
        try:
            cupy.fuse(function)(*(cupy.ndarray((0,) * array.ndim, array.dtype, nowhere) for array in arrays))
        except cupy.cuda.runtime.CUDARuntimeError as no_card:
            # After an error in tracing CuPy tries another way, which asks for the card at once.
            if no_card.__context__:
                raise no_card.__context__ from None
        finally:
            self.xp = np

    def upload(self, array: np.ndarray) -> Any:
        return self.xp.asarray(array)

    def download(self, array: Any) -> Any:
        return array if self.on_cpu else array.get()

    def wait(self, _: Any) -> None:
        if not self.on_cpu:
            self.xp.cuda.runtime.deviceSynchronize()

    def add_one(self, values: Any) -> Callable[[], Any]:
        return lambda: self.xp.add(values, 1, out=values)

    def squared_error(self, a: Any, b: Any) -> Callable[[], Any]:
        def squared_difference(a: Any, b: Any) -> Any:
            return (a - b) * (a - b)

        # A fused reduction to one value runs in one block, so the sum is left to CUB.
        squares = self.fuse(squared_difference)
        return lambda: squares(a, b).sum()

    def replay(self, fields: list[Any], count: int) -> Callable[[Any], Any]:
        pairs = [(field, self.xp.empty((count, *field.shape[1:]), field.dtype)) for field in fields]
        return lambda rows: [self.xp.take(field, rows, axis=0, out=out) for field, out in pairs]

    def masks(self, table: Any, _: int) -> Callable[[Any], Any]:
        return lambda positions: table[positions[:, 0], positions[:, 1], positions[:, 2]]

    def fdtd(self, grid: Any, steps: int) -> Callable[[], Any]:
        def update(below: Any, above: Any, right: Any, left: Any, previous: Any) -> None:
            previous[...] = (below + above + right + left) * 0.5 - previous

        step, buffers = self.fuse(update), self.xp.zeros((2, grid.shape[0] + 2, grid.shape[1] + 2), grid.dtype)

        def run() -> Any:
            u, previous = buffers
            u[1:-1, 1:-1], previous[...] = grid, 0
            for _ in range(steps):
                step(u[2:, 1:-1], u[:-2, 1:-1], u[1:-1, 2:], u[1:-1, :-2], previous[1:-1, 1:-1])
                u, previous = previous, u
            return u[1:-1, 1:-1]

        return run

    def mahalanobis(self, queries: Any, points: Any, factor: Any) -> Callable[[], Any]:
        def distance(products: Any, x: Any, y: Any) -> Any:
            return self.xp.sqrt(self.xp.maximum(x + y - 2 * products, 0.0))

        finish = self.fuse(distance)

        def run() -> Any:
            x, y = queries @ factor, points @ factor
            return finish(x @ y.T, (x * x).sum(1)[:, None], (y * y).sum(1)[None])

        return run
