"""Arrays of PyTorch, JAX and CuPy, on the CPU or on a real card."""

import numpy as np
import pytest
from conftest import DEVICE, same

import kernelsmith as ks

pytestmark = pytest.mark.libraries


@pytest.fixture
def torch():
    import torch

    return torch


def test_torch_tensors_go_in_and_out_with_no_copy(k, torch):
    x = torch.arange(12.0, dtype=torch.float64, device=DEVICE).reshape(3, 4)
    assert torch.equal(torch.from_dlpack(k.add_one(x.T[1:])), x.T[1:] + 1)
    assert torch.from_dlpack(ks.asarray(x[1:])).data_ptr() == x[1:].data_ptr()
    expected = x[:, :2] + 1
    k.add_one(x[:, :2], out=x[:, 1:3])
    assert torch.equal(x[:, 1:3], expected)
    assert torch.equal(x[0][torch.from_dlpack(ks.argsort(x[0]))], x[0].sort().values)


@pytest.mark.parametrize("name", ["bool", "uint8", "float16", "bfloat16", "complex64"])
def test_torchs_dtypes_are_kept(k, torch, name):
    x = torch.tensor([0, 1, 1], device=DEVICE).to(getattr(torch, name))
    result = torch.from_dlpack(k.same(x))
    assert result.dtype == x.dtype and torch.equal(result, x)


def test_torch_tensors_whose_memory_is_not_their_value_are_refused(k, torch):
    waves = torch.ones(2, dtype=torch.complex64, device=DEVICE) * 1j
    for x in [torch.ones(2, device=DEVICE, requires_grad=True), waves.conj(), waves.conj().imag, waves.to_sparse()]:
        with pytest.raises((BufferError, RuntimeError), match="`x` of `same`"):
            k.same(x)


def test_torch_refuses_a_gradient_whose_tensor_was_an_out(torch):
    weights, x = torch.ones(3, device=DEVICE, requires_grad=True), torch.tensor([3.0, 1.0, 2.0], device=DEVICE)
    loss = (weights * x).sum()
    ks.sort(x, out=x)
    with pytest.raises(RuntimeError, match="modified by an inplace operation"):
        loss.backward()
    with torch.inference_mode():
        x = x.flip(0)
        assert ks.sort(x, out=x).tolist() == [1, 2, 3]


@pytest.mark.filterwarnings("ignore:Sparse")
def test_masks_take_every_sparse_layout(torch):
    dense = torch.tensor([[True, False, True], [False, False, False], [False, True, False]], device=DEVICE)
    for sparse in [dense.to_sparse(), dense.to_sparse(1), dense.to_sparse_csr()]:
        same(ks.Masks(sparse)[torch.arange(3, device=DEVICE)], dense.cpu())


def test_jax_arrays_go_in_and_out_and_are_never_written(k):
    import jax

    device = jax.devices("cpu" if DEVICE == "cpu" else "gpu")[0]
    x = jax.device_put(np.arange(4, dtype="f4"), device)
    result = jax.numpy.from_dlpack(k.axpy(2, x, x))
    assert result.devices() == {device}
    same(result, np.float32([0, 3, 6, 9]))
    with pytest.raises(ValueError, match="read-only"):
        k.axpy(2, x, x, out=x)
    same(x, np.arange(4, dtype="f4"))


@pytest.mark.card
def test_torch_on_a_side_stream_is_ordered_in_both_directions(k, torch):
    with torch.cuda.stream(torch.cuda.Stream()):
        x = torch.zeros(1 << 24, dtype=torch.float64, device=DEVICE)
        for _ in range(50):
            x *= 2
            k.add_one(x, out=x)
            x = torch.from_dlpack(k.scale(x, 0.5))
        assert torch.equal(x, torch.full_like(x, 25))


@pytest.mark.card
def test_cupy_on_a_side_stream_is_ordered_in_both_directions(k):
    import cupy

    with cupy.cuda.Stream(non_blocking=True):
        x = cupy.zeros(1 << 24)
        for turn in range(50):
            x *= 2
            k.add_one(x[::-1], out=x[::-1])
            x = (cupy.from_dlpack if turn % 2 else cupy.asarray)(k.scale(x, 0.5))
        assert bool((x == 25).all())
