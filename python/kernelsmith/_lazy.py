"""The parts of a computation that belong to no one module: windows, positions, loops and runs."""

import operator
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

from . import _native
from ._types import Expr

# The `Expr` class of each module that has been loaded. Its static methods lead to that module's runtime.
RUNTIMES: list[Any] = [_native.Expr]

Mode = str | Sequence[str | tuple[str, str]]


class Window(NamedTuple):
    """What `window` gives."""

    array: Any
    mode: Mode
    cval: Any


def window(array: Any, mode: Mode = "reflect", cval: Any = None) -> Window:
    """The argument for a stencil's `Window` parameter: an array, and how it goes on past its edges.

    The modes are those of `scipy.ndimage`: "constant", "nearest", "wrap", "reflect" and "mirror". With "valid", the
    stencil runs only where all its reads lie inside the array. `mode` is one name, or has a name or a (low, high) pair
    for each of the window's axes. `cval` is the value beyond a constant edge, which is zero by default.
    """
    return Window(array, mode, cval)


@dataclass(frozen=True)
class Positions:
    """What `positions` gives."""

    shape: tuple[int, ...]
    axis: int
    device: str

    @property
    def __kernelsmith_positions__(self) -> tuple[tuple[int, ...], int, str]:
        return self.shape, self.axis, self.device


def positions(shape: int | Sequence[int], axis: int = 0, *, device: Any = "cpu") -> Positions:
    """An argument that is each position's coordinate along `axis`, as a `usize`. It takes no memory."""
    lengths = tuple(map(operator.index, shape if isinstance(shape, Sequence) else [shape]))
    if not -len(lengths) <= operator.index(axis) < len(lengths) or min(lengths) < 0:
        raise ValueError(f"there are no positions along axis {axis} of shape {lengths}")
    return Positions(lengths, axis % len(lengths), _native.device_name(device))


def _members(values: Any) -> Iterator[Any]:
    if isinstance(values, tuple | list):
        for value in values:
            yield from _members(value)
    else:
        yield values


def _runtime_of(values: Any) -> Any:
    return next((type(value) for value in _members(values) if isinstance(value, Expr)), _native.Expr)


def _like(model: Any, values: Any) -> Any:
    """The runtime makes plain tuples, so this gives them back the names that the model's have."""
    if not isinstance(model, tuple | list):
        return values
    members = map(_like, model, values)
    return model._make(members) if hasattr(model, "_make") else tuple(members)


def _on_state(function: Callable[[Any, Expr], Any] | None, model: Any) -> Callable[[Any, Expr], Any] | None:
    return function and (lambda state, number: function(_like(model, state), number))


def run(values: Any, *, out: Any = None) -> Any:
    """Computes a tuple of expressions together, so that what they share is computed once."""
    return _runtime_of(values)._run(values, out)


def iterate(
    steps: int,
    state: Any,
    step: Callable[[Any, Expr], Any],
    *,
    until: Callable[[Any, Expr], Any] | None = None,
    record: Callable[[Any, Expr], Any] | None = None,
    every: int = 1,
) -> Any:
    """Applies `step(state, number)` `steps` times, and gives the final state. The initial arrays are left as they are.

    The state is an array or a tuple of them. The functions only describe the work: they are called a few times, on
    placeholders, and the whole loop then runs without Python. All of their kernels must be from one module. So a
    random draw, a replay buffer and `out` are refused there, and any other effect of theirs will not happen at each step.

    `until(state, number)` gives one `bool`, and the loop stops before the first step at which that is true.
    `record(state, number)` is computed after each `every` steps, and its values are stacked in a trace. With either of
    these, the result is the tuple `(state, trace, steps_taken)`, less the part that was not asked for. The trace's rows
    past the last step hold zeros.
    """
    if steps < 0 or every < 1:
        raise ValueError(f"`steps` must be at least 0 and `every` at least 1, and they are {steps} and {every}")
    if every != 1 and record is None:
        raise ValueError("`every` is the interval of `record`, and there is none")
    functions = [_on_state(function, state) for function in (step, until, record)]
    runtime, tried = _runtime_of(state), []
    while True:
        tried.append(runtime)
        try:
            result = runtime._iterate(steps, state, *functions, every)
            break
        except TypeError as error:
            # Only the kernels that a step calls can tell which module the loop belongs in.
            runtime = next((other for other in getattr(error, "_claimants", []) if other not in tried), None)
            if runtime is None:
                raise
    if until is None and record is None:
        return _like(state, result)
    final, *extras = result
    if until is not None and not isinstance(extras[-1], Expr):
        extras[-1] = int(extras[-1])
    return _like(state, final), *extras


def synchronize() -> None:
    """Waits until the GPUs have done all that was queued, and raises any fault that no result has reported."""
    for runtime in RUNTIMES:
        runtime._synchronize()
