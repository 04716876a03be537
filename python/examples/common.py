"""The options and the timing that the examples share."""

import argparse
import timeit
from collections.abc import Callable

import kernelsmith as ks


def options(description: str | None) -> argparse.Namespace:
    parser = argparse.ArgumentParser(description=description)
    parser.add_argument("--device", default="auto", help="auto, cpu, cuda or cuda:N")
    parser.add_argument("--small", action="store_true", help="use little data")
    return parser.parse_args()


def best_time(work: Callable[[], object]) -> str:
    """A GPU only queues its work, so each run ends with a wait."""

    def finish() -> None:
        work()
        ks.synchronize()

    return f"{1000 * min(timeit.repeat(finish, number=1, repeat=3)):.3g} ms"
