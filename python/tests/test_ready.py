"""The ready kernels, against NumPy and SciPy."""

import numpy as np
import pytest
from conftest import DEVICE, put, same
from scipy import ndimage
from scipy.spatial.distance import cdist

import kernelsmith as ks

RANDOM = np.random.default_rng(0)
QUERIES, POINTS, IMAGE = RANDOM.normal(size=(5, 4)), RANDOM.normal(size=(30, 4)), RANDOM.random((9, 11))


def close(found, expected, tolerance=1e-12):
    np.testing.assert_allclose(np.asarray(found), expected, rtol=tolerance, atol=tolerance)


@pytest.mark.parametrize("metric", ["euclidean", "sqeuclidean", "cityblock", "cosine"])
def test_distances(metric):
    close(ks.distances(put(QUERIES), put(POINTS), metric), cdist(QUERIES, POINTS, metric))


@pytest.mark.parametrize("dtype, tolerance", [("f4", 1e-5), ("f8", 1e-12)])
def test_nearest_and_mahalanobis(dtype, tolerance):
    queries, points, inverse = put(QUERIES, dtype), put(POINTS, dtype), np.linalg.inv(np.cov(POINTS.T))
    metric, by_metric = ks.Mahalanobis(points, inverse.astype(dtype)), cdist(QUERIES, POINTS, "mahalanobis", VI=inverse)
    close(metric.distances(queries), by_metric, tolerance)
    for found, table in [
        (ks.nearest(queries, points, 3), cdist(QUERIES, POINTS)),
        (metric.nearest(queries, 3), by_metric),
    ]:
        assert found[0].dtype == dtype
        close(found[0], np.sort(table)[:, :3], tolerance)
        same(found[1], np.argsort(table)[:, :3])


@pytest.mark.parametrize("mode", ["constant", "mirror"])
def test_filters(mode):
    image, weights = put(IMAGE), RANDOM.random((3, 4))
    close(ks.convolve(image, put(weights), mode=mode, cval=2), ndimage.convolve(IMAGE, weights, mode=mode, cval=2))
    close(ks.gaussian_filter(image, 0.5, mode=mode), ndimage.gaussian_filter(IMAGE, 0.5, mode=mode))
    close(ks.gaussian_filter(image, (0, 0.5), mode=mode), ndimage.gaussian_filter(IMAGE, (0, 0.5), mode=mode))
    close(ks.laplace(image, mode=mode), ndimage.laplace(IMAGE, mode=mode))
    grey = np.uint8(IMAGE * 255)
    same(ks.median_filter(put(grey), 3, mode=mode, cval=9), ndimage.median_filter(grey, 3, mode=mode, cval=9))


def test_filters_take_a_batch_as_scipys_do():
    batch, weights = RANDOM.random((2, 2, 5, 6)), RANDOM.random((1, 1, 3, 3))
    close(ks.gaussian_filter(put(batch), (0, 0, 0.5, 0.5)), ndimage.gaussian_filter(batch, (0, 0, 0.5, 0.5)))
    close(ks.convolve(put(batch), put(weights)), ndimage.convolve(batch, weights))


@pytest.mark.parametrize("dtype", ["int8", "uint64", "float16", "float64", "bool"])
def test_sorts(dtype):
    x = RANDOM.integers(0, 5, (4, 9)).astype(dtype)
    same(ks.sort(put(x), 0), np.sort(x, 0))
    same(ks.argsort(put(x)), np.argsort(x, stable=True))
    values, indices = ks.top_k(put(x), 2, largest=False, out=(put(x[:, :2]), put(np.zeros((4, 2), int))))
    same(values, np.sort(x)[:, :2])
    same(indices, np.argsort(x, stable=True)[:, :2])


def test_random_numbers_follow_their_seed_on_every_device():
    def draws(device):
        random = ks.Random(3, device=device)
        weights = ks.asarray(np.array([1.0, 0.0, 3.0]), device=device)
        draws = [
            random.uniform(size=4000, dtype="float32"),
            random.normal(size=(2, 2000)),
            random.integers(-2, 2, 4000),
        ]
        return [
            np.asarray(draw)
            for draw in [*draws, random.categorical(weights, 4000), random.uniform(size=4000, dtype=np.float32)]
        ]

    uniform, normal, integers, choices, later = found = draws(DEVICE)
    for own, on_cpu in zip(found, draws("cpu"), strict=True):
        same(own, on_cpu)
    assert uniform.dtype == np.float32 and (uniform != later).any() and set(integers) == {-2, -1, 0, 1}
    close([uniform.mean(), normal.mean(), normal.std(), *np.bincount(choices) / 4000], [0.5, 0, 1, 0.25, 0, 0.75], 0.05)
    assert ks.Random().uniform(size=1) != ks.Random().uniform(size=1)


@pytest.mark.parametrize("storage", ["packed", "sparse"])
def test_masks(storage):
    dense, positions = RANDOM.random((3, 4, 5, 7)) < 0.2, np.int32([[2, 3], [0, 0], [2, 3]])
    listed = ks.Masks.from_cells(put(np.argwhere(dense)[::-1]), dense.shape, 2, storage=storage)
    for masks in [ks.Masks(dense, 2, storage=storage, device=DEVICE), listed]:
        assert (masks.shape, masks.device) == (dense.shape, DEVICE)
        same(masks.lookup(put(positions)), dense[tuple(positions.T)])
        same(masks[put([1, 0]), 3], dense[[1, 0], 3])
        with pytest.raises(IndexError, match="index -1"):
            np.asarray(masks[0, put([-1])])


def records(numbers):
    numbers = np.asarray(numbers)
    return {
        "frame": np.uint8(numbers[:, None, None] + np.arange(6).reshape(2, 3)),
        "n": numbers / 2,
        "odd": numbers % 2 > 0,
    }


FIELDS = {"frame": (np.uint8, (2, 3)), "n": np.float64, "odd": bool}


def test_a_replay_buffer_is_a_ring():
    buffer = ks.ReplayBuffer(5, FIELDS, device=DEVICE, seed=1)
    with pytest.raises(ValueError, match="^cannot sample an empty replay buffer$"):
        np.asarray(buffer.sample(1)["n"])
    buffer.extend(**{name: field[::-1] for name, field in records([3, 2, 1, 0]).items()})
    assert len(buffer) == 4
    for number in [4, 5]:
        buffer.add(frame=put(records([number])["frame"][0]), n=number / 2, odd=number % 2 > 0)
    batch = buffer.sample(100)
    numbers = np.int64(np.asarray(batch["n"]) * 2)
    assert len(buffer) == 5 and set(numbers) == {1, 2, 3, 4, 5}
    for name in FIELDS:
        same(batch[name], records(numbers)[name])
        same(buffer.records()[name], records([5, 1, 2, 3, 4])[name])


def test_a_refused_batch_changes_nothing():
    buffer, good = ks.ReplayBuffer(5, FIELDS, device=DEVICE), records([1, 2])
    for changes, error, message in [
        ({"n": np.float32([1, 2])}, TypeError, "`n` of `extend` takes float64"),
        ({"n": np.zeros(3)}, ValueError, "`n` of `extend` has 3 rows"),
        ({"frame": good["frame"].transpose(0, 2, 1)}, ValueError, r"`frame` of `extend` needs shape \[2, 3\]"),
        ({"extra": 1}, TypeError, "extra"),
    ]:
        with pytest.raises(error, match=message):
            buffer.extend(**good | changes)
    assert len(buffer) == 0


def test_priorities_decide_the_draws_of_a_buffer_with_many_fields():
    buffer = ks.PrioritizedReplayBuffer(4, dict.fromkeys("abcdefgh", "int16"), alpha=1, device=DEVICE, seed=2)
    buffer.extend(**{name: np.int16([0, 1, 2]) + place for place, name in enumerate("abcdefgh")})
    buffer.update_priorities(np.arange(3), np.float32([1, 0, 4]))
    batch, slots, weights = buffer.sample(1000, beta=1)
    same(batch["h"], np.int16(np.asarray(slots) + 7))
    close(np.bincount(slots) / 1000, [0.2, 0, 0.8], 0.05)
    same(weights, np.float32([1, 0, 0.25])[np.asarray(slots)])


@pytest.mark.parametrize(
    "call, error, message",
    [
        (lambda: ks.nearest(put(QUERIES), put(POINTS, "f4"), 1), TypeError, "`points` of `nearest` takes float64"),
        (lambda: ks.nearest(put(QUERIES, "i4"), put(POINTS), 1), TypeError, "`queries` of .* float32 or float64"),
        (lambda: ks.nearest(put(QUERIES), put(POINTS), 31), ValueError, "only 30 points"),
        (lambda: ks.distances(put(QUERIES), put(IMAGE)), ValueError, "queries and points must have shapes"),
        (lambda: ks.distances(put(QUERIES), put(POINTS), "taxi"), ValueError, "`metric`"),
        (lambda: ks.Mahalanobis(put(POINTS), -np.eye(4)), ValueError, "inverse covariance"),
        (lambda: ks.gaussian_filter(put(IMAGE), (1,)), ValueError, "`sigma` .* a value for each axis"),
        (lambda: ks.convolve(put(IMAGE), put([1.0])), ValueError, "`weights` .* a value for each axis"),
        (lambda: ks.median_filter(put(IMAGE)[None, None], 3), ValueError, "`size` .* 1 for all but the last 3"),
        (lambda: ks.sort(np.ma.array([1.0, 2.0], mask=[0, 1])), BufferError, "has a mask"),
        (lambda: ks.Random().normal(size=-1), ValueError, "negative"),
        (lambda: ks.ReplayBuffer(4, {"a": None}), TypeError, "must be a dtype"),
        (lambda: ks.Array(), TypeError, "makes nothing"),
        (lambda: ks.sort([3, 1]), TypeError, "`x` of `sort` must be an array"),
        (lambda: ks.asarray(IMAGE, device="gpu"), ValueError, "auto, cpu, cuda"),
        (lambda: ks.Masks.from_cells(np.array([[0, 9]]), (2, 2)), ValueError, r"\[0, 9\]"),
        (lambda: ks.ReplayBuffer(0, FIELDS), ValueError, "capacity"),
        (lambda: ks.ReplayBuffer(2**30, {"a": ("u1", 2**9)}).sample(2**41), (MemoryError, ValueError), "memory|large"),
    ],
)
def test_bad_input_is_named(call, error, message):
    with pytest.raises(error, match=message):
        call()
