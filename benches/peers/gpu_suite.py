#!/usr/bin/env python3
"""Time one GPU library on the jobs of `benches/suite`, and print one JSON line for each.

The jobs are in gpu_suite_jobs.py, and the ways that the libraries differ are in gpu_suite_dialects.py. As in
`benches/suite/harness.rs`, inputs are resident, and a time is that of the best single run with its wait.
"""

import argparse
import json
import sys
import time
import traceback
from collections.abc import Callable
from typing import Any

import gpu_algorithms_dense
import gpu_algorithms_sorting
import gpu_algorithms_sparse
import numpy as np
from gpu import open_library
from gpu_suite_dialects import DIALECTS
from gpu_suite_jobs import JOBS, uniform

LEAST_RUNS, LEAST_SECONDS = 3, 0.2
# An algorithm gives None for a library that lacks it.
ALGORITHMS = gpu_algorithms_sorting.JOBS + gpu_algorithms_sparse.JOBS + gpu_algorithms_dense.JOBS
KNOWN = JOBS | {make.__name__: make for make in ALGORITHMS}


def checksum(output: Any, download: Callable[[Any], np.ndarray]) -> float:
    parts = [download(part).ravel() for part in (output if isinstance(output, tuple) else (output,))]
    return sum(k * float((uniform(part.shape, 99) - 0.5) @ part.astype(np.float64)) for k, part in enumerate(parts, 1))


def best_time(run: Callable[[], Any], wait: Callable[[Any], None], least_seconds: float) -> float:
    times: list[float] = []
    while len(times) < LEAST_RUNS or sum(times) < least_seconds:
        start = time.perf_counter()
        wait(run())
        times.append(time.perf_counter() - start)
    return min(times)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--small", action="store_true", help="use little data")
    parser.add_argument("--cpu", action="store_true", help="rehearse on the library's CPU backend")
    parser.add_argument("peer", choices=["cupy", "torch", "torch-compiled", "jax"])
    parser.add_argument("jobs", nargs="*", metavar="JOB", help=", ".join(KNOWN))
    options = parser.parse_args()
    if unknown := set(options.jobs) - set(KNOWN):
        parser.error(f"no job {unknown}; there are: {', '.join(KNOWN)}")
    library = open_library(options.peer, options.cpu)
    if library is None:
        return

    dialect, has_failed = DIALECTS[options.peer.partition("-")[0]](library), False
    for name in options.jobs or JOBS:
        try:
            if (job := KNOWN[name](dialect, options.small)) is None:
                continue
            run, tolerance = job
            line = {"benchmark": name, "checksum": checksum(run(), library.download), "tolerance": tolerance}
            line["seconds"] = best_time(run, library.wait, 0 if options.cpu else LEAST_SECONDS)
            print(json.dumps(line), flush=True)
        except Exception:  # noqa: BLE001 - the other jobs still run
            traceback.print_exc(limit=-3)
            has_failed = True
    sys.exit(has_failed)


if __name__ == "__main__":
    main()
