"""The peers of the suite share these inputs and this checksum with `benches/suite/harness.rs`."""

import math
from collections.abc import Callable
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numba as nb
import numpy as np

jax.config.update("jax_enable_x64", True)
Array = np.ndarray
Run = Callable[[], Any]
parallel = nb.njit(parallel=True, cache=True, error_model="numpy")
reassociating = nb.njit(parallel=True, cache=True, error_model="numpy", fastmath={"reassoc", "nsz"})
serial = nb.njit(cache=True, error_model="numpy")
inline = nb.njit(inline="always", error_model="numpy")
THREADS = nb.get_num_threads()


class Job(NamedTuple):
    compulsory_bytes: int
    tolerance: float
    """Two checksums may differ by this fraction."""
    peers: dict[str, Run]


@inline
def mix(index: int, seed: int) -> int:
    x = (index + seed * 0x9E3779B9) & 0xFFFFFFFF
    x = ((x ^ (x >> 16)) * 0x7FEB352D) & 0xFFFFFFFF
    x = ((x ^ (x >> 15)) * 0x846CA68B) & 0xFFFFFFFF
    return x ^ (x >> 16)


@serial
def hashes(count: int, seed: int) -> Array:
    out = np.empty(count, np.uint32)
    for i in range(count):
        out[i] = mix(i, seed)
    return out


def uniform(shape: tuple[int, ...], seed: int, dtype: type = np.float64) -> Array:
    return ((hashes(math.prod(shape), seed) >> 8).astype(dtype) / dtype(1 << 24)).reshape(shape)


@serial
def weighted(flat: Array) -> float:
    total = 0.0
    for i in range(flat.size):
        total += ((mix(i, 99) >> 8) / (1 << 24) - 0.5) * flat[i]
    return total


def checksum(output: Any) -> float:
    parts = output if isinstance(output, tuple) else (output,)
    return sum(k * weighted(np.asarray(part).ravel()) for k, part in enumerate(parts, 1))


def jitted(function: Callable[..., Any], *inputs: Array) -> Run:
    compiled, resident = jax.jit(function), [jnp.array(array) for array in inputs]
    return lambda: jax.block_until_ready(compiled(*resident))


def into(kernel: Callable[..., None], out: Any, *inputs: Any) -> Run:
    def run() -> Any:
        kernel(*inputs, out)
        return out

    return run
