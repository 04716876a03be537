"""Device memory and stream order, with NVIDIA's cuda-core and Numba as the other library.

The simulator runs a stream's work as late as it may, so a missing wait shows as stale data.
"""

import gc
import os
import re
import weakref

import numpy as np
import pytest
from conftest import DEVICE, IS_SIMULATED, put, same, script

import kernelsmith as ks

pytestmark = pytest.mark.gpu
LEGACY = 1


class Side:
    """Another library, which works on a stream that does not wait for the legacy one."""

    def __init__(self):
        from cuda import core
        from cuda.bindings import driver
        from cuda.core.utils import StridedMemoryView
        from numba import cuda

        self.core, self.driver, self.View, self.numba = core, driver, StridedMemoryView, cuda
        self.device = core.Device(0)
        self.device.set_current()
        self.stream = self.device.create_stream()
        self.handle = int(self.stream.handle)

    def fill(self, address, value):
        self.driver.cuMemsetD32Async(address, value, 4, self.handle)

    def read(self, address, stream=None):
        host = np.zeros(4, np.int32)
        self.driver.cuMemcpyDtoHAsync(host, address, host.nbytes, stream or self.handle)
        assert self.driver.cuStreamSynchronize(stream or self.handle)[0] == 0
        return host.tolist()

    def numba_array(self):
        """It holds ones, and a write of twos is still queued. It has only `__cuda_array_interface__`."""
        array = self.numba.device_array(4, np.int32, stream=self.numba.external_stream(self.handle))
        address = array.__cuda_array_interface__["data"][0]
        self.fill(address, 1)
        self.stream.sync()
        self.fill(address, 2)
        assert not IS_SIMULATED or self.read(address, LEGACY) == [1] * 4
        return array, address

    def core_array(self):
        """The same with only `__dlpack__`, so that its stream cannot be known."""
        array, address = self.numba_array()
        buffer = self.core.Buffer.from_handle(address, 16, owner=array)
        return Ordered(self.View.from_buffer(buffer, (4,), dtype=np.dtype("int32")), self), address


class Ordered:
    """cuda-core ignores the `stream` of `__dlpack__`, so this adds the wait that the standard asks of a producer."""

    def __init__(self, view, side):
        self.view, self.side, self.__dlpack_device__ = view, side, view.__dlpack_device__

    def __dlpack__(self, *, stream, **options):
        event = self.side.stream.record()
        self.side.driver.cuStreamWaitEvent(stream, event.handle, 0)
        return self.view.__dlpack__(stream=stream, **options)


class Interface:
    def __init__(self, owner, **changes):
        self.owner, self.__cuda_array_interface__ = owner, owner.__cuda_array_interface__ | changes


@pytest.fixture(scope="module")
def side():
    return Side()


@pytest.fixture(params=["numba_array", "core_array"])
def lent(request, side):
    return getattr(side, request.param)()


def test_a_read_comes_after_the_producers_write_and_before_its_next(k, side, lent):
    array, address = lent
    tripled = k.scale(array, 3)
    side.fill(address, 9)
    side.stream.sync()
    assert (tripled.device, tripled.tolist()) == (DEVICE, [6] * 4)


def test_the_producer_sees_what_was_written_to_its_array(k, side, lent):
    array, address = lent
    k.scale(array, 5, out=array)
    assert side.read(address) == [10] * 4


def test_an_argument_lives_until_its_work_is_done_and_no_longer(k, side):
    owner, _ = side.numba_array()
    array = Interface(owner)
    alive, result = weakref.ref(array), k.scale(array, 3)
    del array, owner
    assert alive() is not None
    assert result.tolist() == [6] * 4
    gc.collect()
    gc.collect()
    assert alive() is None


@pytest.mark.parametrize("protocol", ["from_dlpack", "from_cuda_array_interface"])
def test_a_consumers_stream_waits_for_a_result(k, side, protocol):
    result = k.scale(put([1, 2, 3, 4], "i4"), 2)
    view = getattr(side.View, protocol)(result, stream_ptr=side.handle)
    assert (view.shape, view.dtype, view.device_id) == ((4,), np.int32, 0)
    assert side.read(view.ptr) == [2, 4, 6, 8]


def test_a_result_is_not_freed_under_a_consumers_queued_work(k, side):
    _array, address = side.numba_array()
    view = side.View.from_dlpack(k.scale(put([1, 2, 3, 4], "i4"), 2), stream_ptr=side.handle)
    side.driver.cuMemcpyDtoDAsync(address, view.ptr, 16, side.handle)
    del view
    same(k.scale(put([7] * 4, "i4"), 1), np.int32([7] * 4))
    assert side.read(address) == [2, 4, 6, 8]


def test_numba_takes_a_strided_result(k, side):
    result = k.add_one(put(np.arange(6.0).reshape(2, 3))).T
    same(side.numba.as_cuda_array(result).copy_to_host(), np.arange(1.0, 7).reshape(2, 3).T)


def test_a_wrong_interface_is_refused(k, side):
    array, address = side.numba_array()
    for changes, error, message in [
        ({"stream": 0}, ValueError, "stream is 0"),
        ({"typestr": ">i4"}, TypeError, ">i4"),
        ({"strides": (2,)}, ValueError, "misaligned"),
        ({"data": (address + 2, False), "shape": (1,)}, ValueError, "misaligned"),
        ({"data": (np.zeros(4).ctypes.data, False)}, ValueError, "not in any GPU's memory"),
        ({"mask": array}, ValueError, "mask"),
        ({"shape": None}, ValueError, "shape"),
        ({"typestr": "|b1", "strides": None}, ValueError, "byte 2"),
    ]:
        with pytest.raises(error, match=f"`x` of `same`.*{message}"):
            k.same(Interface(array, **changes))
    with pytest.raises(ValueError, match="read-only"):
        k.same(array, out=Interface(array, data=(address, True)))
    assert k.same(Interface(array, shape=(0,), data=(0, False))).shape == (0,)


def test_devices_are_never_mixed_or_left_unasked(k):
    with pytest.raises(ValueError, match="`x` of `axpy` is on cuda:0, and `y` is on cpu"):
        k.axpy(1, put([1], "f4"), np.float32([1]))
    with pytest.raises(ValueError, match="`out` of `add_one` is on cpu"):
        k.add_one(put([1.0]), out=np.zeros(1))
    result = k.add_one(put([1.0]))
    assert result.__dlpack_device__() == (2, 0)
    same(np.from_dlpack(result, device="cpu"), [2.0])
    with pytest.raises(BufferError):
        result.__dlpack__(dl_device=(1, 0), copy=False)
    with pytest.raises(ValueError, match="`stream` is 0"):
        result.__dlpack__(stream=0)


def test_a_fault_is_raised_before_another_library_gets_the_result(k):
    for export in [lambda array: array.__dlpack__(), lambda array: array.__cuda_array_interface__]:
        with pytest.raises(AssertionError, match="no real root"):
            export(k.root(put([-1.0])))
    k.root(put([-1.0]))
    with pytest.raises(AssertionError, match="no real root"):
        ks.synchronize()


@pytest.mark.simulator
def test_a_second_card_leaves_the_current_one_alone():
    text = """
        from cuda.bindings import driver
        from cuda.core import Device
        Device(0).set_current()
        x = k.add_one(ks.asarray(np.ones(2), device="cuda:1"))
        class Interface: __cuda_array_interface__ = x.__cuda_array_interface__
        y = k.add_one(Interface())
        print(y.device, ks.asarray(y, device="cuda:0").tolist(), end=" ")
        del x, y
        print(int(driver.cuCtxGetDevice()[1]))
    """
    assert script(text, KERNELSMITH_SIM_DEVICES="2") == "cuda:1 [3.0, 3.0] 0"


@pytest.mark.simulator
def test_the_nvrtc_that_pip_installed_is_found():
    driver_only = os.environ["LD_LIBRARY_PATH"].partition(":")[0]
    text = "print(k.add_one(ks.asarray(np.ones(1), device=DEVICE)).item(), open('/proc/self/maps').read())"
    printed = script(text, KERNELSMITH_NVRTC_DIR=None, LD_LIBRARY_PATH=driver_only)
    assert printed.startswith("2.0") and re.search(r"site-packages/nvidia/\S*libnvrtc", printed)
