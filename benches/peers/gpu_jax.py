"""JAX, with each benchmark as one compiled function."""

from collections.abc import Callable
from functools import partial
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np


class Library:
    def __init__(self, on_cpu: bool) -> None:
        jax.config.update("jax_enable_x64", True)
        # Left to itself, it would fall back to the CPU.
        self.device = jax.devices("cpu" if on_cpu else "cuda")[0]

    def upload(self, array: np.ndarray) -> Any:
        return jax.device_put(array, self.device)

    def download(self, array: Any) -> Any:
        return np.asarray(array)

    def wait(self, result: Any) -> None:
        jax.block_until_ready(result)

    def add_one(self, values: Any) -> Callable[[], Any]:
        add = jax.jit(lambda values: values + 1, donate_argnums=0)

        def run() -> Any:
            nonlocal values
            values = add(values)
            return values

        return run

    def squared_error(self, a: Any, b: Any) -> Callable[[], Any]:
        return partial(jax.jit(lambda a, b: ((a - b) ** 2).sum()), a, b)

    def replay(self, fields: list[Any], _: int) -> Callable[[Any], Any]:
        return partial(jax.jit(lambda fields, rows: [field[rows] for field in fields]), fields)

    def masks(self, table: Any, _: int) -> Callable[[Any], Any]:
        return partial(jax.jit(lambda table, at: table[at[:, 0], at[:, 1], at[:, 2]]), table)

    def fdtd(self, grid: Any, steps: int) -> Callable[[], Any]:
        def advance(u: Any, previous: Any) -> Any:
            rows = jnp.pad(u[1:], ((0, 1), (0, 0))) + jnp.pad(u[:-1], ((1, 0), (0, 0)))
            return (rows + jnp.pad(u[:, 1:], ((0, 0), (0, 1))) + jnp.pad(u[:, :-1], ((0, 0), (1, 0)))) * 0.5 - previous

        # After two steps each buffer has its own role again, so the loop copies neither.
        def two_steps(_: Any, state: tuple[Any, Any]) -> tuple[Any, Any]:
            odd = advance(*state)
            return advance(odd, state[0]), odd

        return partial(jax.jit(lambda u: jax.lax.fori_loop(0, steps // 2, two_steps, (u, jnp.zeros_like(u)))[0]), grid)

    def mahalanobis(self, queries: Any, points: Any, factor: Any) -> Callable[[], Any]:
        def distances(queries: Any, points: Any, factor: Any) -> Any:
            x, y = queries @ factor, points @ factor
            return jnp.sqrt(jnp.maximum((x * x).sum(1)[:, None] + (y * y).sum(1) - 2 * x @ y.T, 0))

        return partial(jax.jit(distances), queries, points, factor)
