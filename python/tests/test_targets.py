"""`out` gives what NumPy's own functions give, whatever it overlaps."""

import itertools

import numpy as np
import pytest
from conftest import put, same

import kernelsmith as ks

SQUARE = np.arange(36.0).reshape(6, 6)
VIEWS = [lambda a: a[:4, :4], lambda a: a[1:5, 2:], lambda a: a[:4, :4].T, lambda a: a[3::-1, :4], lambda a: a[2:, 2:]]


@pytest.mark.parametrize("source, target", list(itertools.product(VIEWS, VIEWS)))
def test_overlapping_views_give_numpys_result(k, source, target):
    found, expected = put(SQUARE), SQUARE.copy()
    out = target(found)
    assert k.add_one(source(found), out=out) is out
    np.add(source(expected), 1, out=target(expected))
    same(found, expected)


@pytest.mark.cpu
@pytest.mark.parametrize("shift", [1, 4096])
def test_a_long_overlap_does_not_race(k, shift):
    a = np.arange(2_000_000.0)
    expected = a[:-shift] + 1
    k.add_one(a[:-shift], out=a[shift:])
    same(a[shift:], expected)


def test_every_pattern_may_write_over_its_input(k):
    a = put([3.0, 1.0, 2.0])
    same(k.look_up(put([2, 0, 1]), a, out=a), [2.0, 3.0, 1.0])
    same(k.total.scan(a, out=a), [2.0, 5.0, 6.0])
    same(k.add_one(k.add_one.on(a)[::-1], out=a), [8.0, 7.0, 4.0])
    same(k.total.scatter(put([1, 2, 0]), a, out=a), [12.0, 15.0, 11.0])
    same(ks.sort(a, out=a), [11.0, 12.0, 15.0])
    u = put(SQUARE, "f4")
    expected = np.asarray(k.wave(ks.window(u), u))
    same(k.wave(ks.window(u), u, out=u), expected)
    square = put(SQUARE)
    same(k.dot(square, square, out=square), SQUARE @ SQUARE.T)


def test_tuples_of_targets_may_cross_and_interleave(k):
    a, b, pairs = put([1.0, 2.0]), put([3.0, 4.0]), put([[1.0, 2.0], [3.0, 4.0]])
    k.swap((a, b), out=(a, b))
    k.swap((pairs[:, 0], pairs[:, 1]), out=(pairs[:, 0], pairs[:, 1]))
    assert (a.tolist(), b.tolist(), pairs.tolist()) == ([3, 4], [1, 2], [[2, 1], [4, 3]])
    k.swap((a, b), out=(b, a))
    assert (a.tolist(), b.tolist()) == ([3, 4], [1, 2])


def test_one_array_cannot_take_two_results(k):
    x = put([1.0, 2.0])
    with pytest.raises(ValueError, match="one array twice"):
        k.swap((x, x), out=(x, x))


def test_a_wrong_target_is_refused_and_left_alone(k):
    frozen = np.zeros(3)
    frozen.flags.writeable = False
    for out, error, message in [
        (frozen, ValueError, "is read-only"),
        (ks.asarray(frozen), ValueError, "is read-only"),
        (np.lib.stride_tricks.as_strided(np.zeros(1), (3,), (0,)), ValueError, "overlaps itself"),
        (put([0, 0, 0], "f4"), TypeError, "must have dtype float64, and has float32"),
        (put([0.0, 0.0]), ValueError, r"must have shape \[3\], and has \[2\]"),
        (k.add_one.on(put([-1.0] * 3)), TypeError, "must be an array"),
        ([0.0] * 3, TypeError, "must be an array"),
    ]:
        with pytest.raises(error, match=f"`out` of `add_one` {message}"):
            k.add_one(put([1.0, 2.0, 3.0]), out=out)
        assert not np.asarray(out).any()


def test_a_fault_in_writing_is_raised_by_the_call(k):
    out = put([0.0, 0.0])
    with pytest.raises(AssertionError, match="no real root"):
        k.root(put([1.0, -1.0]), out=out)
    same(k.root(put([1.0, 4.0]), out=out), [1.0, 2.0])
