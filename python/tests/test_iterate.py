"""Loops whose steps are described in Python."""

from collections import namedtuple

import numpy as np
import pytest
from conftest import put, same

import kernelsmith as ks


def test_a_wave_equals_numpys(k):
    start = np.random.default_rng(0).random((30, 40), dtype="f4")
    u, previous = start, np.zeros_like(start)
    given = put(u), put(previous)
    found, trace = ks.iterate(
        20,
        given,
        lambda state, step: (k.wave.on(ks.window(state[0], "constant", 0.0), state[1]), state[0]),
        record=lambda state, step: state[0][3, 4],
    )
    probes = []
    for _ in range(20):
        p = np.pad(u, 1)
        u, previous = (p[2:, 1:-1] + p[:-2, 1:-1] + p[1:-1, 2:] + p[1:-1, :-2]) / 2 - previous, u
        probes.append(u[3, 4])
    same(found[0], u)
    same(found[1], previous)
    same(trace, probes)
    same(given[0], start)


def test_a_step_may_use_its_number_operators_and_plain_calls(k):
    same(ks.iterate(4, put([0.0]), lambda x, step: k.add_step(2 * x, step)), [11.0])
    same(ks.iterate(2, put([1.0, 3.0]), lambda x, _: ks.sort(-2 * x)), [4.0, 12.0])
    same(ks.iterate(0, put([5.0]), lambda x, _: k.add_one(x)), [5.0])


def test_a_loop_stops_on_a_test_and_records(k):
    def is_large(x, _):
        return k.at_least(k.total(x), 9)

    x, steps = ks.iterate(100, put([0.0, 1.0]), lambda x, _: k.add_one(x), until=is_large)
    assert (x.tolist(), steps) == ([4, 5], 4)
    _, (frames, numbers), steps = ks.iterate(
        6, put([0.0, 1.0]), lambda x, _: k.add_one(x), until=is_large, record=lambda x, step: (x, step), every=2
    )
    assert (frames.tolist(), numbers.tolist(), steps) == ([[2, 3], [4, 5], [0, 0]], [1, 3, 0], 4)


def test_a_named_state_keeps_its_names_and_indices_stay_signed(k):
    start = namedtuple("State", "now before")(put([3.0, 1.0]), put([0.0, 0.0]))
    state, orders = ks.iterate(2, start, lambda s, _: (-s.now, s.now), record=lambda s, _: ks.argsort(s.now))
    same(state.before, [-3.0, -1.0])
    same(orders, [[0, 1], [1, 0]])
    same(ks.iterate(2, start.now, lambda x, _: x + k.add_one.on(start.before)), [5.0, 3.0])


def test_loops_nest(k):
    def outer(x, _):
        return ks.iterate(3, x / 2, lambda y, _: k.add_one(y + x))

    same(ks.iterate(2, put([2.0]), outer), [38.0])


def test_the_state_may_be_structs(k):
    same(ks.iterate(3, put([[0, 0, 0]], "f4"), lambda p, _: k.moved(p, (1, 2, 3))), np.float32([[3, 6, 9]]))


def test_mistakes_in_a_step_are_ordinary_exceptions(k, other):
    x, escaped = put([1.0, 2.0]), []
    for step, error, message in [
        (lambda x, _: 1 / 0, ZeroDivisionError, "division"),
        (lambda x, _: other.halve(k.add_one(x)), TypeError, "compiled together"),
        (lambda x, _: np.asarray(x), TypeError, "no value"),
        (lambda x, _: k.at_least(x, 0), TypeError, "takes float64, and was given bool"),
        (lambda x, _: x[None].T, ValueError, "shape"),
        (lambda x, _: k.total(x), ValueError, r"shape \[2\] into \[\]"),
        (lambda x, _: x + ks.Random(0).normal(size=2), ValueError, "random draw .* `iterate`"),
        (lambda x, _: ks.ReplayBuffer(2, {"a": float}).add(a=1.0), ValueError, "replay buffer .* `iterate`"),
        (lambda x, _: other.halve(np.ones(2), out=np.zeros(2)), ValueError, "`out` .* `iterate`"),
        (lambda x, _: k.add_one(x, out=np.zeros(2)), ValueError, "`out` .* `iterate`"),
    ]:
        with pytest.raises(error, match=message):
            ks.iterate(2, x, step)
    with pytest.raises(TypeError, match="tuple of 2 members, and has 1"):
        ks.iterate(2, (x, x), lambda state, _: state[:1])
    ks.iterate(1, x, lambda x, _: escaped.append(x) or x)
    with pytest.raises(TypeError, match="no value"):
        np.asarray(escaped[0])


def test_a_fault_names_its_step(k):
    with pytest.raises(AssertionError, match="of step 2") as raised:
        np.asarray(ks.iterate(9, put([25.0]), lambda x, _: k.root(x) - 3))
    assert raised.value.step == 2
