"""The GPU peers of `benches/suite/algorithms/sparse.rs`, in CuPy and PyTorch."""

from collections.abc import Callable

from gpu_suite_dialects import Dialect
from gpu_suite_jobs import Job

JOBS: list[Callable[[Dialect, bool], Job | None]] = []
