"""Times the five workloads from Python, beside the same kernels from Rust and beside Numba. Run `scripts/bench --python`.

As in the other benchmarks, inputs are resident, outputs are reused, indices are fresh, and a time is the best of many.
"""

import argparse
import itertools
import json
import subprocess
import sys
import time
import timeit
import uuid
from collections.abc import Callable
from typing import Any

import cpu as peers
import numba
import numpy as np
import torch

import kernelsmith as ks

SOURCE = """
#[elementwise]
fn add_one(x: f64) -> f64 { x + 1.0 }

#[gather]
fn sample(
    index: i64, obs: View<u8, 4>, action: View<f32, 2>, reward: View<f32, 1>, next_obs: View<u8, 4>, done: View<bool, 1>,
) -> (View<u8, 3>, View<f32, 1>, f32, View<u8, 3>, bool) {
    let row = [index as usize];
    (obs.at(row), action.at(row), reward[row], next_obs.at(row), done[row])
}

#[gather]
fn mask((board, y, x): (i64, i64, i64), masks: View<bool, 5>) -> View<bool, 2> {
    masks.at([board as usize, y as usize, x as usize])
}

#[stencil]
fn wave(u: Window<f32, 2>, previous: f32) -> f32 {
    (u[[1, 0]] + u[[-1, 0]] + u[[0, 1]] + u[[0, -1]]) / 2.0 - previous
}
"""
k = ks.compile(SOURCE)
RANDOM = np.random.default_rng(0)
Run = Callable[[], Any]


def add_one() -> Run:
    a = RANDOM.random(10**7)
    return lambda: k.add_one(a, out=a)


def transitions() -> dict[str, Any]:
    obs, next_obs = RANDOM.integers(0, 256, (2, 20_000, 4, 84, 84), dtype=np.uint8)
    action, reward = RANDOM.random((20_000, 6), dtype=np.float32), RANDOM.random(20_000, dtype=np.float32)
    return {"obs": obs, "action": action, "reward": reward, "next_obs": next_obs, "done": RANDOM.random(20_000) < 0.05}


def replay() -> Run:
    fields, rows = list(transitions().values()), itertools.cycle(RANDOM.integers(0, 20_000, (200, 1024)))
    batch = k.sample(next(rows), *fields)
    return lambda: k.sample(next(rows), *fields, out=batch)


def replay_buffer() -> Run:
    """The ready class, which also draws the indices and allocates each batch."""
    played = transitions()
    buffer = ks.ReplayBuffer(20_000, {name: (field.dtype, field.shape[1:]) for name, field in played.items()})
    buffer.extend(**played)
    return lambda: buffer.sample(1024)


def fdtd() -> Run:
    start = RANDOM.random((1000, 1000), dtype=np.float32), np.zeros((1000, 1000), np.float32)
    return lambda: ks.iterate(20, start, lambda state, _: (k.wave(ks.window(state[0], "constant"), state[1]), state[0]))


def mahalanobis() -> Run:
    queries, points, out = RANDOM.random((100, 128)), RANDOM.random((300_000, 128)), np.zeros((100, 300_000))
    inverse_covariance = np.linalg.inv(np.cov(points.T))
    return lambda: ks.Mahalanobis(points, inverse_covariance).distances(queries, out=out)


def masks() -> Run:
    table = ks.asarray(np.tile(RANDOM.random((100, 20, 20, 20, 20)) < 0.02, (100, 1, 1, 1, 1)))
    batches, found = RANDOM.integers(0, 20, (200, 10_000, 3)), np.zeros((10_000, 20, 20), bool)
    batches[:, :, 0] = np.arange(10_000)
    positions = itertools.cycle(batches)
    return lambda: k.mask(tuple(next(positions).T), table, out=found)


# Each has the name of its workload in Rust and among the peers.
JOBS = {job: job.__name__ for job in [add_one, replay, fdtd, mahalanobis, masks]} | {replay_buffer: "replay"}


def in_rust(name: str) -> float:
    command = ["cargo", "bench", "--quiet", "--bench", "workloads", "--", "--device", "cpu", "--json", name]
    return json.loads(subprocess.check_output(command))["seconds"]


def compare_jobs(rounds: int) -> None:
    print(f"{'job':<14}{'Python, ms':>12}{'Rust, ms':>12}{'Python / Rust':>15}{'Numba, ms':>12}")
    for job, name in JOBS.items():
        run = job()
        python, rust = np.min([(peers.best_time(run), in_rust(name)) for _ in range(rounds)], axis=0)
        del run
        with_numba = min(peers.best_time(peer) for kind, peer in getattr(peers, name)().items() if "numba" in kind)
        print(f"{job.__name__:<14}{1e3 * python:12.3f}{1e3 * rust:12.3f}{python / rust:15.2f}{1e3 * with_numba:12.3f}")


def compare_small_calls() -> None:
    a, tensor = np.ones(8), torch.ones(8, dtype=torch.float64)
    own, jitted = ks.asarray(a), numba.njit(lambda a: a + 1)
    calls = {
        "NumPy's array, into a new one": lambda: k.add_one(a),
        "NumPy's array, in place": lambda: k.add_one(a, out=a),
        "the same, and back to NumPy": lambda: np.from_dlpack(k.add_one(a)),
        "PyTorch's tensor": lambda: k.add_one(tensor),
        "Kernelsmith's array": lambda: k.add_one(own),
        "two fused kernels": lambda: k.add_one(k.add_one.on(a)),
        "a ready kernel, `sort`": lambda: ks.sort(a),
        "Numba": lambda: jitted(a),
    }
    print(f"\n{'a call on 8 elements':<32}{'µs':>6}")
    for name, call in calls.items():
        print(f"{name:<32}{min(timeit.repeat(call, number=200, repeat=500)) / 200 * 1e6:6.2f}")


def time_builds() -> None:
    source = f"{SOURCE}// {uuid.uuid4()}"
    start = time.perf_counter()
    ks.compile(source)
    print(f"\nbuilding these four kernels again: {time.perf_counter() - start:.1f} s")
    timed = f"import kernelsmith, timeit; print(timeit.timeit(lambda: kernelsmith.compile({source!r}), number=1))"
    print(f"finding them in the cache: {1e3 * float(subprocess.check_output([sys.executable, '-c', timed])):.0f} ms")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rounds", type=int, default=3, help="how many times Python and Rust take turns")
    compare_jobs(parser.parse_args().rounds)
    compare_small_calls()
    time_builds()


if __name__ == "__main__":
    main()
