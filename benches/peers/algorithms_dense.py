"""The CPU peers of `benches/suite/algorithms/dense.rs`."""

from collections.abc import Callable

from suite_harness import Job

JOBS: list[Callable[[bool], Job]] = []
