#!/usr/bin/env python3
"""Time one GPU library on the work of our benchmarks, and print one JSON line for each.

Inputs are resident, outputs are reused where the library allows, and indices are fresh. Each result is
first checked against NumPy. A library's own code is the class `Library` in gpu_NAME.py.
"""

import argparse
import importlib
import importlib.util
import itertools
import json
import os
import sys
import time
import traceback
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np

# The packages that each one needs. The first gives its version.
PEERS = {
    "cupy": ["cupy"],
    "torch": ["torch"],
    "torch-compiled": ["torch"],
    "numba": ["numba_cuda", "numba"],
    "jax": ["jax"],
}
# As in kit/measure.rs.
BATCH_SECONDS, BATCHES = 0.01, 8
RNG = np.random.default_rng(0)
Run = Callable[[], Any]


@dataclass
class Size:
    is_small: bool
    times: int

    def scaled(self, small: int, full: int) -> int:
        return small if self.is_small else self.times * full

    def fixed(self, small: int, full: int) -> int:
        return small if self.is_small else full


def noise(shape: tuple[int, ...], dtype: type) -> np.ndarray:
    """Random values with a long prime period, which are much quicker to make than gigabytes of fresh ones."""
    period = RNG.random(1_000_003) * (256 if dtype is np.uint8 else 1)
    return np.resize(period < 0.02 if dtype is np.bool_ else period.astype(dtype), shape)


def add_one(library: Any, size: Size) -> Run:
    values = noise((size.scaled(500, 10**7),), np.float64)
    run: Run = library.add_one(library.upload(values.copy()))
    np.testing.assert_array_equal(library.download(run()[-1000:]), values[-1000:] + 1)
    return run


def squared_error(library: Any, size: Size) -> Run:
    a, b = (noise((size.scaled(500, 10**7),), np.float32) for _ in range(2))
    loss = library.squared_error(library.upload(a), library.upload(b))
    gap = a - b
    np.testing.assert_allclose(library.download(loss()), np.square(gap, out=gap).sum(dtype=np.float64), rtol=1e-3)
    # Ours brings its sum to the host too.
    return lambda: library.download(loss())


def replay(library: Any, size: Size) -> Run:
    rows, frame = size.scaled(20, 20_000), size.fixed(300, 4 * 84 * 84)
    obs, next_obs = (noise((rows, frame), np.uint8) for _ in range(2))
    fields = [obs, noise((rows, 6), np.float32), noise((rows,), np.float32), next_obs, noise((rows,), np.bool_)]
    draws = RNG.integers(0, rows, (200, size.scaled(3, 1024)))
    resident = itertools.cycle([library.upload(draw) for draw in draws])
    take = library.replay([library.upload(field) for field in fields], draws.shape[1])
    for found, field in zip(take(next(resident)), fields, strict=True):
        np.testing.assert_array_equal(library.download(found[-8:]), field[draws[0, -8:]])
    return lambda: take(next(resident))


def masks(library: Any, size: Size) -> Run:
    boards = size.scaled(3, 10_000)
    table = noise((boards, 20, 20, 400), np.bool_)
    batches = RNG.integers(0, 20, (100, boards, 3))
    batches[:, :, 0] = np.arange(boards)
    resident = itertools.cycle([library.upload(batch) for batch in batches])
    look_up = library.masks(library.upload(table), boards)
    np.testing.assert_array_equal(library.download(look_up(next(resident))), table[tuple(batches[0].T)])
    return lambda: look_up(next(resident))


def wave(library: Any, shape: tuple[int, int], steps: int) -> Run:
    grid = noise(shape, np.float32)
    run: Run = library.fdtd(library.upload(grid), steps)
    # The top left 8x8 cells depend on this corner alone.
    u = grid[: steps + 8, : steps + 8]
    previous = np.zeros_like(u)
    for _ in range(steps):
        wide = np.pad(u, 1)
        u, previous = (wide[2:, 1:-1] + wide[:-2, 1:-1] + wide[1:-1, 2:] + wide[1:-1, :-2]) / 2 - previous, u
    # A compiler may add in another order.
    np.testing.assert_allclose(library.download(run())[:8, :8], u[:8, :8], atol=1e-3 * np.abs(u).max())
    return run


def fdtd(library: Any, size: Size) -> Run:
    return wave(library, (size.scaled(13, 1000), size.fixed(15, 1000)), size.fixed(2, 20))


def fdtd_large(library: Any, size: Size) -> Run:
    return wave(library, (size.scaled(14, 4096), size.fixed(35, 4096)), size.fixed(4, 100))


def mahalanobis(library: Any, size: Size) -> Run:
    """Whitening is timed, and the factoring is not. All but Numba's expand the square, which fails on close points."""
    length = size.fixed(20, 128)
    queries, points = RNG.random((size.fixed(5, 100), length)), noise((size.scaled(60, 300_000), length), np.float64)
    mixing = RNG.random((length, length))
    metric = np.linalg.inv(mixing @ mixing.T / length + np.eye(length))
    run: Run = library.mahalanobis(*map(library.upload, [queries, points, np.linalg.cholesky(metric)]))
    gap = queries[:, None] - points[-50:]
    np.testing.assert_allclose(library.download(run())[:, -50:], np.sqrt(((gap @ metric) * gap).sum(2)), rtol=1e-9)
    return run


BENCHMARKS = {make.__name__: make for make in [add_one, squared_error, replay, masks, fdtd, fdtd_large, mahalanobis]}


def best_time(run: Run, wait: Callable[[Any], None], batches: int) -> float:
    def mean_of(runs: int) -> float:
        start = time.perf_counter()
        for _ in range(runs):
            result = run()
        wait(result)
        return (time.perf_counter() - start) / runs

    mean_of(1)
    runs = min(max(int(BATCH_SECONDS / mean_of(1)), 1), 1000)
    return min(mean_of(runs) for _ in range(batches))


def open_library(peer: str, on_cpu: bool) -> Any:
    """Print a line with its version. If it is not installed, say so and give None."""
    packages = ["numpy"] if on_cpu and peer == "cupy" else PEERS[peer]
    if not all(map(importlib.util.find_spec, packages)):
        print(json.dumps({"installed": False}))
        return None
    if on_cpu:
        os.environ.update(NUMBA_ENABLE_CUDASIM="1", JAX_PLATFORMS="cpu")
    name, _, variant = peer.partition("-")
    library = importlib.import_module(f"gpu_{name}").Library(on_cpu, **({variant: True} if variant else {}))
    version = importlib.import_module(packages[0]).__version__
    print(json.dumps({"version": f"({packages[0]} {version}{', on the CPU' if on_cpu else ''})"}), flush=True)
    return library


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--small", action="store_true", help="use little data")
    parser.add_argument("--cpu", action="store_true", help="rehearse on the library's CPU backend or simulator")
    parser.add_argument("peer", choices=PEERS)
    parser.add_argument("jobs", nargs="*", metavar="BENCHMARK[:TIMES]", default=list(BENCHMARKS))
    options = parser.parse_args()

    library = open_library(options.peer, options.cpu)
    if library is None:
        return

    has_failed = False
    for job in options.jobs:
        benchmark, _, times = job.partition(":")
        if benchmark not in BENCHMARKS:
            print(f"no peer has {benchmark!r}; they have: {', '.join(BENCHMARKS)}", file=sys.stderr)
            continue
        try:
            make, size = BENCHMARKS[benchmark], Size(options.small, int(times or 1))
            seconds = best_time(make(library, size), library.wait, 1 if options.cpu else BATCHES)
            print(json.dumps({"benchmark": benchmark, "seconds": seconds}), flush=True)
        except Exception:  # noqa: BLE001 - the other benchmarks still run
            traceback.print_exc(limit=-3)
            has_failed = True
    sys.exit(has_failed)


if __name__ == "__main__":
    main()
