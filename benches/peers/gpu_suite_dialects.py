"""How CuPy, PyTorch and JAX each spell what the suite's jobs need, with each one's own routines where it has them."""

import importlib
from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np

Function = Callable[..., Any]
State = tuple[Any, ...]


class Dialect:
    """NumPy's way: each operation runs at once, and arrays are changed in place."""

    def __init__(self, library: Any) -> None:
        self.library = library

    @property
    def xp(self) -> Any:
        return self.library.xp

    def compile(self, function: Function) -> Function:
        """For a function of whole arrays."""
        return function

    def fuse(self, function: Function) -> Function:
        """For an elementwise function."""
        return function

    def bound(self, function: Function, *inputs: np.ndarray) -> Callable[[], Any]:
        return partial(self.compile(function), *map(self.library.upload, inputs))

    def repeated(self, step: Function, steps: int, *start: np.ndarray) -> Callable[[], State]:
        """`step` is given its number, as an array, and the state, which it may change."""
        initial, numbers = list(map(self.library.upload, start)), list(self.library.upload(np.arange(float(steps))))
        compiled = self.compile(step)

        def run() -> State:
            state = tuple(map(self.copy, initial))
            for number in numbers:
                state = compiled(number, *state)
            return state

        return run

    def copy(self, array: Any) -> Any:
        return array.copy()

    def cast(self, array: Any, dtype: str) -> Any:
        return array.astype(dtype)

    def assign(self, array: Any, index: Any, values: Any) -> Any:
        array[index] = values
        return array

    def transposed(self, array: Any) -> Any:
        return self.xp.ascontiguousarray(array.T)

    def blended_product(self, a: Any, b: Any, c: Any) -> Any:
        return 1.5 * (a @ b) + 1.2 * c

    def bin_sums(self, places: Any, weights: Any, bins: int) -> Any:
        return self.xp.bincount(places, weights, minlength=bins)

    def softmax(self, x: Any) -> Any:
        raise NotImplementedError

    def convolve(self, image: Any, weights: Any) -> Any:
        raise NotImplementedError

    def sparse_product(self, starts: Any, columns: Any, values: Any, x: Any) -> Callable[[], Any]:
        """It is given NumPy's arrays."""
        raise NotImplementedError


class CuPy(Dialect):
    def scipy(self, module: str) -> Any:
        return importlib.import_module(f"scipy.{module}" if self.library.on_cpu else f"cupyx.scipy.{module}")

    def fuse(self, function: Function) -> Function:
        return self.library.fuse(function)

    def softmax(self, x: Any) -> Any:
        return self.scipy("special").softmax(x, axis=1)

    def convolve(self, image: Any, weights: Any) -> Any:
        return self.scipy("ndimage").convolve(image, weights, mode="constant")

    def sparse_product(self, starts: Any, columns: Any, values: Any, x: Any) -> Callable[[], Any]:
        parts = tuple(map(self.library.upload, (values, columns, starts)))
        matrix, vector = self.scipy("sparse").csr_matrix(parts, shape=(x.size, x.size)), self.library.upload(x)
        return lambda: matrix @ vector


class Torch(Dialect):
    def __init__(self, library: Any) -> None:
        super().__init__(library)
        self.torch = importlib.import_module("torch")
        # TF32 would drop half of each float's digits.
        self.xp.backends.cudnn.allow_tf32 = False

    @property
    def xp(self) -> Any:
        return self.torch

    def compile(self, function: Function) -> Function:
        return self.library.prepare(function)

    def copy(self, array: Any) -> Any:
        return array.clone()

    def cast(self, array: Any, dtype: str) -> Any:
        return array.to(getattr(self.xp, dtype))

    def transposed(self, array: Any) -> Any:
        return array.T.contiguous()

    def blended_product(self, a: Any, b: Any, c: Any) -> Any:
        return self.xp.addmm(c, a, b, beta=1.2, alpha=1.5)

    def bin_sums(self, places: Any, weights: Any, bins: int) -> Any:
        # `bincount` would wait for the card, to learn the greatest place.
        weights = self.xp.ones_like(places) if weights is None else weights
        return weights.new_zeros(bins).index_add_(0, places, weights)

    def softmax(self, x: Any) -> Any:
        return self.xp.softmax(x, 1)

    def convolve(self, image: Any, weights: Any) -> Any:
        return self.xp.nn.functional.conv2d(image[None, None], weights.flip(0, 1)[None, None], padding="same")[0, 0]

    def sparse_product(self, starts: Any, columns: Any, values: Any, x: Any) -> Callable[[], Any]:
        # Its compiler takes no sparse tensors.
        matrix = self.xp.sparse_csr_tensor(*map(self.library.upload, (starts, columns, values)), (x.size, x.size))
        return partial(self.xp.mv, matrix, self.library.upload(x))


class Jax(Dialect):
    def __init__(self, library: Any) -> None:
        super().__init__(library)
        self.jax = importlib.import_module("jax")
        # TF32 would drop half of each float's digits.
        self.jax.config.update("jax_default_matmul_precision", "highest")

    @property
    def xp(self) -> Any:
        return self.jax.numpy

    def compile(self, function: Function) -> Function:
        return self.jax.jit(function)

    def repeated(self, step: Function, steps: int, *start: np.ndarray) -> Callable[[], State]:
        def loop(*state: Any) -> Any:
            return self.jax.lax.fori_loop(0, steps, lambda number, state: step(number * 1.0, *state), state)

        return self.bound(loop, *start)

    def assign(self, array: Any, index: Any, values: Any) -> Any:
        return array.at[index].set(values)

    def transposed(self, array: Any) -> Any:
        return array.T

    def bin_sums(self, places: Any, weights: Any, bins: int) -> Any:
        return self.xp.bincount(places, weights, length=bins)

    def softmax(self, x: Any) -> Any:
        return self.jax.nn.softmax(x, axis=1)

    def convolve(self, image: Any, weights: Any) -> Any:
        # XLA fuses these shifted slices into one kernel.
        (height, width), (taps, _) = image.shape, weights.shape
        padded, flipped = self.xp.pad(image, taps // 2), weights[::-1, ::-1]
        return sum(flipped[i, j] * padded[i : i + height, j : j + width] for i in range(taps) for j in range(taps))

    def sparse_product(self, starts: Any, columns: Any, values: Any, x: Any) -> Callable[[], Any]:
        def product(rows: Any, columns: Any, values: Any, x: Any) -> Any:
            return self.jax.ops.segment_sum(values * x[columns], rows, x.size, indices_are_sorted=True)

        return self.bound(product, np.repeat(np.arange(x.size, dtype=np.int32), np.diff(starts)), columns, values, x)


DIALECTS: dict[str, type[Dialect]] = {"cupy": CuPy, "torch": Torch, "jax": Jax}
