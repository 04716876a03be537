"""PyTorch, eager or under `torch.compile`."""

from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np
import torch


class Library:
    def __init__(self, on_cpu: bool, compiled: bool = False) -> None:
        self.device, self.compiled = "cpu" if on_cpu else "cuda", compiled

    def prepare(self, function: Callable[..., Any]) -> Any:
        return torch.compile(function, dynamic=False) if self.compiled else function

    def upload(self, array: np.ndarray) -> Any:
        return torch.from_numpy(array).to(self.device)

    def download(self, tensor: Any) -> Any:
        return tensor.cpu().numpy()

    def wait(self, _: Any) -> None:
        if self.device == "cuda":
            torch.cuda.synchronize()

    def add_one(self, values: Any) -> Callable[[], Any]:
        return partial(self.prepare(lambda values: values.add_(1)), values)

    def squared_error(self, a: Any, b: Any) -> Callable[[], Any]:
        return partial(self.prepare(lambda a, b: torch.nn.functional.mse_loss(a, b, reduction="sum")), a, b)

    def replay(self, fields: list[Any], _: int) -> Callable[[Any], Any]:
        return partial(self.prepare(lambda fields, rows: [field.index_select(0, rows) for field in fields]), fields)

    def masks(self, table: Any, _: int) -> Callable[[Any], Any]:
        return partial(self.prepare(lambda table, at: table[at[:, 0], at[:, 1], at[:, 2]]), table)

    def fdtd(self, grid: Any, steps: int) -> Callable[[], Any]:
        def advance(u: Any, previous: Any) -> Any:
            wide = torch.nn.functional.pad(u, (1, 1, 1, 1))
            return (wide[2:, 1:-1] + wide[:-2, 1:-1] + wide[1:-1, 2:] + wide[1:-1, :-2]) * 0.5 - previous

        step, zeros = self.prepare(advance), torch.zeros_like(grid)

        def run() -> Any:
            u, previous = grid, zeros
            for _ in range(steps):
                u, previous = step(u, previous), u
            return u

        return run

    def mahalanobis(self, queries: Any, points: Any, factor: Any) -> Callable[[], Any]:
        def distances(queries: Any, points: Any, factor: Any) -> Any:
            return torch.cdist(queries @ factor, points @ factor)

        return partial(self.prepare(distances), queries, points, factor)
