"""Plain Rust functions as fast GPU and CPU kernels, on NumPy, PyTorch, JAX and CuPy arrays, with no copy.

`compile` builds kernels from Rust text. The other functions and classes are ready kernels, which need no Rust.
A call runs on the device where its arguments are, and gives the same bits on every device.
"""

from ._compile import CompileError, compile
from ._lazy import Positions, Window, iterate, positions, run, synchronize, window
from ._masks import Masks
from ._native import VERSION as __version__
from ._native import (
    Mahalanobis,
    Random,
    argsort,
    asarray,
    convolve,
    distances,
    doctor,
    gaussian_filter,
    laplace,
    median_filter,
    nearest,
    sort,
    top_k,
)
from ._replay import PrioritizedReplayBuffer, ReplayBuffer, WeightedBatch
from ._types import Array, Expr, Kernel, Kernels

__all__ = [
    "Array",
    "CompileError",
    "Expr",
    "Kernel",
    "Kernels",
    "Mahalanobis",
    "Masks",
    "Positions",
    "PrioritizedReplayBuffer",
    "Random",
    "ReplayBuffer",
    "WeightedBatch",
    "Window",
    "__version__",
    "argsort",
    "asarray",
    "compile",
    "convolve",
    "distances",
    "doctor",
    "gaussian_filter",
    "iterate",
    "laplace",
    "median_filter",
    "nearest",
    "positions",
    "run",
    "sort",
    "synchronize",
    "top_k",
    "window",
]
