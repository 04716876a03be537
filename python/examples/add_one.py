"""Adds one to every element of an array, in place. The array stays on its device between calls."""

import numpy as np
from common import best_time, options

import kernelsmith as ks

k = ks.compile("#[elementwise] fn add_one(x: f64) -> f64 { x + 1.0 }")


def main() -> None:
    given = options(__doc__)
    start = np.random.default_rng(0).random(1000 if given.small else 10_000_000)
    a = ks.asarray(start.copy(), device=given.device)

    k.add_one(a, out=a)
    np.testing.assert_array_equal(a, start + 1)

    print(f"{a.size:,} values on {a.device}: {best_time(lambda: k.add_one(a, out=a))}, equal to NumPy's")


if __name__ == "__main__":
    main()
