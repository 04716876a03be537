"""The rules of DLPack and of the array API standard, as a consumer and as a producer."""

import ctypes
import gc
import threading
import weakref

import numpy as np
import pytest
from conftest import same
from tensors import IS_COPIED, READ_ONLY, USED_NAMES, Legacy, Producer, Versioned, name_of, take

import kernelsmith as ks

pytestmark = pytest.mark.cpu


def test_nothing_is_copied_in_either_direction(k):
    a = np.arange(12.0).reshape(3, 4)[::-1, 1::2]
    back = np.from_dlpack(ks.asarray(a))
    assert (back.ctypes.data, back.strides) == (a.ctypes.data, a.strides)
    result = k.add_one(a)
    assert np.shares_memory(np.from_dlpack(result), np.asarray(result))
    assert not np.shares_memory(np.array(result), np.asarray(result))
    assert np.asarray(result, np.float32).dtype == np.float32


@pytest.mark.parametrize("version", [None, (1, 0), (1, 99)])
@pytest.mark.parametrize(
    "shape, strides, offset, expected",
    [
        ((2, 2), None, 16, [[2, 3], [4, 5]]),
        ((3,), (-2,), 40, [5, 3, 1]),
        ((1, 2), (2**62, 0), 8, [[1, 1]]),
        ((), None, 8, 1),
    ],
)
def test_offsets_and_strides_are_followed_and_the_deleter_runs_once(k, version, shape, strides, offset, expected):
    producer = Producer(np.arange(6.0), shape, strides, version, byte_offset=offset)
    same(k.add_one(producer), np.add(expected, 1.0))
    assert (producer.deletions, name_of(producer.capsule)) == (1, USED_NAMES[type(producer.managed)])


def test_an_empty_tensor_needs_no_address(k):
    assert k.add_one(Producer(np.zeros(1), (0, 3), data=None)).shape == (0, 3)


@pytest.mark.parametrize(
    "changes, error, message",
    [
        ({"version": (2, 0)}, BufferError, "version 2"),
        ({"byte_offset": 4}, ValueError, "misaligned"),
        ({"lanes": 2}, TypeError, "2 lanes"),
        ({"bits": 128}, TypeError, "128 bits"),
        ({"ndim": -1}, BufferError, "no shape"),
        ({"data": None}, ValueError, "no memory"),
        ({"strides": (2**62,)}, ValueError, "no memory"),
    ],
)
def test_a_refused_tensor_is_still_deleted(k, changes, error, message):
    producer = Producer(np.zeros(4), (2,), **changes)
    with pytest.raises(error, match=f"`x` of `add_one`.*{message}"):
        k.add_one(producer)
    assert producer.deletions == 1


def test_another_kind_of_device_is_refused(k):
    with pytest.raises(BufferError, match="neither the CPU nor a CUDA GPU"):
        k.add_one(Producer(np.zeros(1), (1,), device=(10, 0)))


@pytest.mark.parametrize("flags", [READ_ONLY, IS_COPIED])
def test_a_write_that_would_be_wrong_or_lost_is_refused(k, flags):
    with pytest.raises(ValueError, match="read-only"):
        k.add_one(np.ones(1), out=Producer(np.zeros(1), (1,), flags=flags))


def test_an_expression_keeps_its_arrays_alive(k):
    a = np.arange(3.0)
    alive, lazy = weakref.ref(a), k.add_one.on(a)
    del a
    gc.collect()
    same(lazy.run(), [1.0, 2.0, 3.0])
    assert alive() is not None
    del lazy
    assert alive() is None


@pytest.mark.parametrize(
    "max_version, kind", [(None, Legacy), ((0, 8), Legacy), ((1, 0), Versioned), ((2, 0), Versioned)]
)
def test_an_export_lives_until_its_deleter_runs_on_another_thread(max_version, kind):
    a = np.arange(6.0).reshape(2, 3)
    alive, managed = weakref.ref(a), take(ks.asarray(a).T.__dlpack__(max_version=max_version))
    tensor = managed.tensor
    assert type(managed) is kind and (tensor.data + tensor.byte_offset) == a.ctypes.data
    assert (tensor.shape[:2], tensor.strides[:2], tensor.device[:], tensor.code) == ([3, 2], [1, 3], [1, 0], 2)
    del a
    assert alive() is not None
    # ctypes gives up the GIL for this call.
    thread = threading.Thread(target=managed.deleter, args=[ctypes.addressof(managed)])
    thread.start()
    thread.join()
    assert alive() is None


def test_a_capsule_that_nobody_takes_releases_its_array():
    a = np.zeros(1)
    alive, capsules = weakref.ref(a), [ks.asarray(a).__dlpack__(max_version=version) for version in [None, (1, 0)]]
    del a, capsules
    assert alive() is None


def test_flags_and_options_of_an_export():
    frozen = np.broadcast_to(np.arange(2.0), (3, 2))
    array = ks.asarray(frozen)
    assert not np.from_dlpack(array).flags.writeable
    copy = take(array.__dlpack__(max_version=(1, 0), copy=True, dl_device=(1, 0)))
    assert copy.flags == IS_COPIED and copy.version[0] == 1 and copy.tensor.data != frozen.ctypes.data
    copy.deleter(ctypes.addressof(copy))
    assert array.__dlpack_device__() == (1, 0) and not hasattr(array, "__cuda_array_interface__")
    with pytest.raises(ValueError, match="stream"):
        array.__dlpack__(stream=1)
    with pytest.raises(BufferError):
        array.__dlpack__(dl_device=(10, 0))
