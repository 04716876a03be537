"""Calls of compiled kernels: their arguments, their results and their errors."""

import inspect
import pickle

import numpy as np
import pytest
from conftest import DEVICE, put, same
from scipy import ndimage

import kernelsmith as ks

TABLE = np.arange(24.0).reshape(4, 6)
WAVE_WEIGHTS = np.array([[0, 1, 0], [1, 0, 1], [0, 1, 0]]) / 2


def test_a_call_runs_at_once_and_gives_an_array(k):
    result = k.add_one(put([[1.0, 2.0]]))
    assert isinstance(result, ks.Array) and isinstance(k.add_one, ks.Kernel) and not isinstance(result, ks.Expr)
    assert (result.shape, result.ndim, result.size, result.dtype, result.device) == ((1, 2), 2, 2, np.float64, DEVICE)
    assert repr(result) == f"Array([[2., 3.]], shape=(1, 2), dtype=float64, device='{DEVICE}')"
    assert [row.tolist() for row in result] == [[2, 3]] and f"{result[0, 1]:.2f}" == "3.00"
    same(pickle.loads(pickle.dumps(result)), [[2.0, 3.0]])


def test_a_kernel_describes_itself(k):
    assert k.add_one.__doc__ == "add_one(x: f64) -> f64\n\nAdds one.\n\nThat is all."
    assert str(inspect.signature(k.axpy)) == "(a, x, y, *, out=None)"
    with pytest.raises(AttributeError, match="no kernel `add_two` among .*add_one"):
        k.add_two(1)


KEYS = [np.s_[::-1], np.s_[1:, ::-2], np.s_[..., 2], np.s_[None, -1], np.s_[3:1], np.s_[2, 3], np.s_[9::-3, -9:9:4]]


@pytest.mark.parametrize("key", KEYS)
def test_views_have_any_strides_and_index_as_numpy_does(k, key):
    expected = np.asarray(TABLE[key] + 1)
    same(k.add_one(ks.asarray(put(TABLE))[key]), expected)
    same(k.add_one.on(put(TABLE))[key], expected)
    if DEVICE == "cpu":
        same(k.add_one(TABLE[key].T), expected.T)


def test_arguments_broadcast_and_take_keywords(k):
    x, y = np.float32([[1], [2]]), np.float32([10, 20, 30])
    same(k.axpy(2, y=put(y), x=put(x)), 2 * x + y)
    for arguments, keywords, message in [
        ((1, 2), {}, "not given `y`"),
        ((1, 2, 3, 4), {}, "takes 3 arguments"),
        ((1, 2, 3), {"x": 1}, "`x` twice"),
        ((1, 2, 3), {"z": 1}, "no parameter `z`"),
    ]:
        with pytest.raises(TypeError, match=message):
            k.axpy(*arguments, **keywords)


@pytest.mark.parametrize("dtype", ["bool", "uint8", "int32", "uint64", "float16", "float32", "float64", "complex64"])
def test_a_generic_kernel_is_picked_by_dtype(k, dtype):
    same(k.same(put([0, 1, 1], dtype)), np.array([0, 1, 1], dtype))


def test_plain_values_take_their_parameters_types(k):
    same(k.scale(put([1, 2], "int32"), 3), np.int32([3, 6]))
    same(k.scale(put([1, 2], "float32"), 0.1), np.float32([1, 2]) * 0.1)
    same(k.scale(put([1, 2], "float32"), np.float32(3)), np.float32([3, 6]))
    assert (k.scale(2, 3).dtype, k.scale(2, 3.5).dtype, float(k.scale(2, 3.5))) == (np.int64, np.float64, 7)


@pytest.mark.parametrize(
    "call, error, message",
    [
        (lambda k: k.add_one(put([1], "float32")), TypeError, "`x` of `add_one` takes float64, and was given float32"),
        (lambda k: k.add_one(put([1], "int64")), TypeError, "`x` of `add_one` takes float64"),
        (lambda k: k.add_one([1.0]), TypeError, "`x` of `add_one`.*list"),
        (lambda k: k.add_one(None), TypeError, "`x` of `add_one`.*NoneType"),
        (lambda k: k.add_one(True), TypeError, "`x` of `add_one`.*bool"),
        (lambda k: k.add_one(np.float32(1)), TypeError, "`x` of `add_one`.*float32"),
        (lambda k: k.axpy(np.float64(1), 1, 1), TypeError, "`a` of `axpy`.*float64"),
        (lambda k: k.axpy(1e39, 1, 1), OverflowError, "`a` of `axpy`.*cannot hold"),
        (lambda k: k.divide(1.0, 1), TypeError, "`x` of `divide` takes int32"),
        (lambda k: k.divide(1, 2**31), OverflowError, "`y` of `divide`.*2147483648"),
        (lambda k: k.choose(1, 1), TypeError, "`mask` of `choose` takes bool"),
        (lambda k: k.scale(put([1], "int32"), 0.5), TypeError, "`factor` of `scale` takes int32"),
        (lambda k: k.scale(put([1], "int32"), put([1], "int64")), TypeError, "`x` is int32, `factor` is int64"),
        (lambda k: k.axpy(1, put([1, 2], "f4"), put([1, 2, 3], "f4")), ValueError, r"`x` has shape \[2\], `y`"),
        (lambda k: k.look_up(0, put(TABLE)), ValueError, "`table` of `look_up` takes rank 1"),
        (lambda k: k.look_up(0, 1.0), TypeError, "`table` of `look_up` must be an array"),
        (lambda k: k.look_up(put([0, -2]), put([1.0])), ValueError, "`index` of `look_up`.*holds -2"),
        (lambda k: k.wave(put([[1]], "f4"), 0), TypeError, "`u` of `wave` is a window"),
        (lambda k: k.wave(ks.window(put([[1]], "f4"), "edge"), 0), ValueError, "`u` of `wave`.*edge.*nearest"),
        (lambda k: k.wave(ks.window(put([[1]], "f4"), ["wrap"]), 0), ValueError, "`u` of `wave`.*2 axes"),
        (lambda k: k.swap(put([1.0])), TypeError, "must be a tuple of 2"),
        (lambda k: k.total(put(TABLE), axis=2), ValueError, "`axis` of `total`.*no axis 2"),
        (lambda k: k.moved(put([1, 2], "f4"), (0, 0, 0)), ValueError, r"`point` of `moved`.*\[3\].*\[2\]"),
        (lambda k: k.add_one(np.zeros((1,) * 7)), ValueError, "`x` of `add_one`.*rank 7"),
        (lambda k: k.add_one(np.zeros(2, ">f8")), BufferError, "`x` of `add_one`.*byte order"),
        (lambda k: k.add_one(np.zeros(17, "u1")[1:].view("f8")), ValueError, "`x` of `add_one`.*misaligned"),
        (lambda k: k.add_one.scan(put([1.0])), TypeError, "no reduction"),
    ],
)
def test_a_wrong_argument_is_named(k, call, error, message):
    with pytest.raises(error, match=message):
        call(k)


@pytest.mark.parametrize("length", [3, 100_000])
def test_bytes_that_are_no_bool_are_refused(k, length):
    bytes_ = np.ones(2 * length, np.uint8)
    bytes_[-1] = 2
    with pytest.raises(ValueError, match="`mask` of `choose`.*byte 2"):
        k.choose(bytes_.view(bool), 1)
    same(k.choose(bytes_.view(bool)[::2], 7), np.full(length, 7, np.uint8))


@pytest.mark.parametrize(
    "call, error, message, kernel, position",
    [
        (lambda k: k.look_up(put([0, 5]), put([1.0])), IndexError, "index 5 .* of `table`", "look_up", (1,)),
        (lambda k: k.row_of(put([-1]), put(TABLE)), IndexError, "index -1 .* of `table`", "row_of", (0,)),
        (lambda k: k.divide(1, put([1, 1, 0], "i4"))[0], ZeroDivisionError, "kernels.rs:", "divide", (2,)),
        (lambda k: k.divide(-(2**31), put([-1], "i4"))[1], OverflowError, "overflow", "divide", (0,)),
        (lambda k: k.root(put([[1.0, -1.0]])), AssertionError, "no real root", "root", (0, 1)),
    ],
)
def test_a_fault_is_a_built_in_exception(k, capfd, call, error, message, kernel, position):
    with pytest.raises(error, match=message) as raised:
        np.asarray(call(k))
    assert (raised.value.kernel, raised.value.position, raised.value.step) == (kernel, position, None)
    assert capfd.readouterr().err == ""
    same(k.root(put([4.0])), [2.0])


def test_tuples_go_in_and_come_out(k):
    quotient, remainder = k.divide(put([7, -7], "i4"), 2)
    same(quotient, np.int32([3, -3]))
    same(remainder, np.int32([1, -1]))
    b, a = ks.run(k.swap.on((put([1.0]), 2)))
    assert (b.tolist(), a.tolist()) == ([2], [1])


def test_gathers_take_numpys_indices(k):
    same(k.look_up(put([2, 0]), put([1.0, 2.0, 3.0])), [3.0, 1.0])
    same(k.look_up(ks.positions((2, 2), -1, device=DEVICE), put([1.0, 2.0])), [[1.0, 2.0]] * 2)
    same(k.look_up(k.scale.on(put([1, 0]), 2), put([1.0, 2.0, 3.0])), [3.0, 1.0])
    same(k.row_of(put([3, 3, 0]), put(TABLE)), TABLE[[3, 3, 0]])


@pytest.mark.parametrize("axis", [None, 0, -1, (0, 1), ()])
@pytest.mark.parametrize("keepdims", [False, True])
def test_reductions_take_numpys_options(k, axis, keepdims):
    same(k.total(k.add_one.on(put(TABLE)), axis, keepdims=keepdims), (TABLE + 1).sum(axis, keepdims=keepdims))


def test_lazy_work_fuses_and_can_be_examined(k):
    fused = k.total.on(k.add_one.on(put(TABLE)), axis=1)
    assert isinstance(fused, ks.Expr) and (fused.shape, fused.dtype, fused.device) == ((4,), np.float64, DEVICE)
    assert "add_one" in fused.explain() and "\n2." not in fused.explain() and "__global__" in fused.cuda_source()
    fused.check()
    sums = (TABLE + 1).sum(1)
    same((1 - -fused / 2 * put(sums) + fused).reshape(-1, 2).T.run(), (1 + sums / 2 * sums + sums).reshape(2, 2).T)
    with pytest.raises(TypeError, match="no value"):
        bool(fused)


def test_scans_scatters_and_pairwise_folds(k):
    same(k.total.scan(put(TABLE), 0), TABLE.cumsum(0))
    same(k.total.scan(put(TABLE), exclusive=True), TABLE.cumsum(1) - TABLE)
    same(k.dot(put(TABLE), put(TABLE[:3])), TABLE @ TABLE[:3].T)
    target, expected = put(TABLE), TABLE.copy()
    same(k.total.scatter(put([1, 1], "i4"), 0.5, onto=target), TABLE + [[0], [1], [0], [0]])
    assert k.total.scatter((put([1, 1, 3]), 2), put([1.0, 2.0, 4.0]), out=target) is target
    np.add.at(expected, ([1, 1, 3], 2), [1, 2, 4])
    with pytest.raises(IndexError, match="index -1"):
        k.total.scatter(put([0, -1]), 1.0, out=target)
    same(target, expected)


@pytest.mark.parametrize("mode", ["constant", "nearest", "wrap", "reflect", "mirror"])
def test_windows_have_scipys_modes(k, mode):
    u = np.float32(TABLE**2)
    same(k.wave(ks.window(put(u), mode, 3), 0), ndimage.correlate(u, WAVE_WEIGHTS, mode=mode, cval=3))


def test_a_window_may_have_a_mode_for_each_side(k):
    u = np.float32(TABLE**2)
    padded = np.vstack([u[-1:], u, np.zeros((1, 6), "f4")])
    expected = ndimage.correlate(padded, WAVE_WEIGHTS)[1:-1, 1:-1]
    same(k.wave(ks.window(put(u), [("wrap", "constant"), "valid"]), 0), expected)


def test_a_struct_of_like_fields_is_a_last_axis(k):
    points = np.arange(12, dtype="f4").reshape(4, 3)
    same(k.moved(put(points), (1, 2, 3)), points + np.float32([1, 2, 3]))
    same(k.moved({"z": 1, "y": 2, "x": 3}, ks.asarray(put(points.T.copy())).T), points + np.float32([3, 2, 1]))
    same(k.moved.on(k.moved.on(put(points), put(points)), (0, 0, 1))[:, 2], 2 * points[:, 2] + 1)
    wide = put(np.zeros((4, 4), "f4"))
    k.moved(put(points), (0, 0, 0), out=wide[:, 1:])
    same(wide[:, 1:], points)


def test_enums_are_plain_values_and_pass_between_kernels(k):
    x = put([1.9, 7.4])
    same(k.rounded(x, ("Down", None)), [1.0, 7.0])
    same(k.rounded(x, {"rounding": ("ToMultiple", 4), "limit": 5}), [0.0, 5.0])
    with pytest.raises(ValueError, match="`settings` of `rounded` takes one of .*Down"):
        k.rounded(x, ("Up", None))
    options = k.positive(put([-1.0, 2.0]))
    same(k.or_else(options, 9), [9.0, 2.0])
    assert "Option" in repr(options)
    with pytest.raises(BufferError, match="no type for"):
        options.__dlpack__()


def test_arrays_and_expressions_pass_between_modules(k, other):
    same(other.halve(k.add_one(put([1.0, 3.0]))), [1.0, 2.0])
    same(k.add_one(other.halve.on(put([2.0]))), [2.0])
    same(ks.sort(other.halve.on(put([4.0, 2.0]))), [1.0, 2.0])


@pytest.mark.cpu
def test_a_wrapped_table_is_not_searched_again_by_another_module(k):
    table = np.ones(1 << 15, bool)
    wrapped = ks.asarray(table)
    # The kernel does not read this byte, and only a search would find it.
    table.view(np.uint8)[-1] = 2
    assert k.flag_at(np.int64([0]), wrapped).tolist() == [True]
    with pytest.raises(ValueError, match="no bool"):
        k.flag_at(np.int64([0]), table)


def test_work_that_is_kept_takes_no_other_modules_expression(k, other):
    own, foreign = k.add_one.on(put([1.0])), other.halve.on(put([2.0]))
    for describe in [lambda: k.add_one.on(foreign), lambda: own + foreign]:
        with pytest.raises(TypeError, match="another module"):
            describe()


def test_a_parameter_whose_name_python_has_taken_gets_an_underscore(k):
    assert list(inspect.signature(k.between).parameters) == ["from_", "out_", "out"]
    same(k.between(out_=put([5.0]), from_=2.0, out=put([0.0])), [3.0])


def test_options_are_not_guessed_at(k):
    for options in [{"axis": True}, {"keepdims": "no"}]:
        with pytest.raises(TypeError):
            k.total(put(TABLE), **options)


@pytest.mark.cpu
def test_reshape_is_a_view_wherever_numpys_is():
    random, whole = np.random.default_rng(0), np.arange(288.0).reshape(4, 6, 12)
    for _ in range(300):
        view = whole[tuple(slice(None, None, random.choice([1, 1, 2, -1, 12])) for _ in range(3))]
        view = view.transpose(random.permutation(3)) if random.random() < 0.3 else view
        shape = [view.size]
        for _ in range(random.integers(4)):
            factor = random.choice([factor for factor in range(1, 13) if shape[-1] % factor == 0])
            shape[-1:] = [int(factor), shape[-1] // factor]
        found, expected = np.from_dlpack(ks.asarray(view).reshape(shape)), view.reshape(shape)
        same(found, expected)
        assert np.shares_memory(found, whole) == np.shares_memory(expected, whole)


def test_one_integer_is_an_index():
    assert "abc"[ks.argsort(put([2.0, 3.0, 1.0]))[0]] == "c"
