"""Steps a wave on a grid. The whole time loop runs outside Python, several steps in each pass over memory."""

import numpy as np
from common import best_time, options
from numpy.typing import NDArray

import kernelsmith as ks

k = ks.compile("""
    #[stencil]
    fn wave(u: Window<f32, 2>, previous: f32) -> f32 {
        (u[[1, 0]] + u[[-1, 0]] + u[[0, 1]] + u[[0, -1]]) / 2.0 - previous
    }
""")


def propagate(u: ks.Array, previous: ks.Array, steps: int) -> ks.Array:
    def step(state: tuple[ks.Expr, ks.Expr], _number: ks.Expr) -> tuple[ks.Expr, ks.Expr]:
        u, previous = state
        return k.wave.on(ks.window(u, "constant", 0.0), previous), u

    return ks.iterate(steps, (u, previous), step)[0]


def in_numpy(u: NDArray[np.floating], steps: int) -> NDArray[np.floating]:
    previous = np.zeros_like(u)
    for _ in range(steps):
        p = np.pad(u, 1)
        u, previous = (p[2:, 1:-1] + p[:-2, 1:-1] + p[1:-1, 2:] + p[1:-1, :-2]) / 2 - previous, u
    return u


def main() -> None:
    given = options(__doc__)
    side = 40 if given.small else 1000
    grid = np.random.default_rng(0).random((side, side), dtype=np.float32)
    u, previous = ks.asarray(grid, device=given.device), ks.asarray(np.zeros_like(grid), device=given.device)

    np.testing.assert_array_equal(propagate(u, previous, 20), in_numpy(grid, 20))

    print(
        f"20 steps of {side} x {side} on {u.device}: {best_time(lambda: propagate(u, previous, 20))}, equal to NumPy's"
    )


if __name__ == "__main__":
    main()
