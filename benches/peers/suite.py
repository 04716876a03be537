#!/usr/bin/env python3
"""Time the jobs of `benches/suite` in Numba, JAX and NumPy with BLAS, and report the fastest.

Usage: suite.py [--small] [--once] [NAME ...]
Prints one JSON line a job. Inputs are resident and never changed; outputs are reused, except by JAX, which cannot.
`peer` is the fastest by wall time and `cpu_peer` by CPU time. All peers' checksums must agree with the first's.
"""

import argparse
import json
import math
import time

import algorithms_dense
import algorithms_sorting
import algorithms_sparse
from suite_elementwise import arc_distance, mandelbrot, rgb_to_gray, transpose
from suite_harness import (
    Run,
    checksum,
)
from suite_reductions import atax, azimint_hist, cumsum, gemm, nbody, softmax, spmv
from suite_stencils import conv2d, fdtd_2d, hdiff, heat_3d, jacobi_2d

JOBS = [jacobi_2d, heat_3d, fdtd_2d, hdiff, conv2d, softmax, atax, gemm]
JOBS += [arc_distance, mandelbrot, nbody, spmv, azimint_hist, cumsum, rgb_to_gray, transpose]
ALGORITHMS = algorithms_sorting.JOBS + algorithms_sparse.JOBS + algorithms_dense.JOBS


def best_times(run: Run, budget: float, to_beat: float) -> tuple[float, float]:
    """Returns the best wall and CPU time. A peer that is still four times behind after two runs gets no more."""
    times: list[tuple[float, float]] = []
    while not times or (budget and (len(times) < 3 or sum(wall for wall, _ in times) < budget)):
        start, cpu_start = time.perf_counter(), time.process_time()
        run()
        times.append((time.perf_counter() - start, time.process_time() - cpu_start))
        if len(times) >= 2 and min(times)[0] > 4 * to_beat:
            break
    return min(wall for wall, _ in times), min(cpu for _, cpu in times)


def main() -> None:
    known = {make.__name__: make for make in JOBS + ALGORITHMS}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--small", action="store_true")
    parser.add_argument("--once", action="store_true", help="time one run of each peer, after compiling it")
    parser.add_argument("names", nargs="*", metavar="NAME", help=", ".join(known))
    options = parser.parse_args()
    if unknown := set(options.names) - set(known):
        parser.error(f"no job {unknown}; there are: {', '.join(known)}")
    for name in options.names or known:
        job = known[name](options.small)
        sums: dict[str, float] = {}
        wall: dict[str, float] = {}
        cpu: dict[str, float] = {}
        for peer, run in job.peers.items():
            sums[peer] = checksum(run())
            if not math.isclose(sums[peer], next(iter(sums.values())), rel_tol=job.tolerance):
                raise SystemExit(f"{name}: the peers disagree: {sums}")
            times = best_times(run, 0 if options.once else 1.0, min(wall.values(), default=math.inf))
            wall[peer], cpu[peer] = (round(seconds, 6) for seconds in times)
        peer, cpu_peer = min(wall, key=wall.__getitem__), min(cpu, key=cpu.__getitem__)
        line = {
            "benchmark": name,
            "peer": peer,
            "seconds": wall[peer],
            "cpu_peer": cpu_peer,
            "cpu_seconds": cpu[cpu_peer],
        }
        line |= {"checksum": sums[peer], "tolerance": job.tolerance, "compulsory_bytes": job.compulsory_bytes}
        print(json.dumps(line | {"peers": wall, "peers_cpu": cpu}), flush=True)


if __name__ == "__main__":
    main()
