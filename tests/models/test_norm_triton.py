"""The GPU's fused norm against torch's in float64. Without a GPU, Triton's interpreter runs the kernels."""

import copy
import os
import subprocess
import sys

import pytest

torch = pytest.importorskip("torch")
pytest.importorskip("triton")

SHAPES = [(2, 16, 9, 7), (3, 8, 5, 5), (2, 96, 20, 21), (2, 24, 1, 1)]


def compare_with_torch(shape, dtype, tolerance, device, sliced):
    from seatrial.models.yolo.norm_triton import NormSilu

    torch.manual_seed(0)
    batch, channels, height, width = shape
    norm = torch.nn.BatchNorm2d(channels, eps=0.001, momentum=0.03).to(device)
    for parameter in norm.parameters():
        torch.nn.init.normal_(parameter)
    exact_norm = copy.deepcopy(norm).double()
    x = (torch.randn(shape) + 30).to(device, dtype, memory_format=torch.channels_last).requires_grad_()
    exact_x = x.detach().double().requires_grad_()
    gradient = torch.randn(batch, channels + 8, height, width).to(device, dtype)
    gradient = (gradient.contiguous(memory_format=torch.channels_last) if sliced else gradient)[:, 8:]

    output = NormSilu.apply(x, norm.weight, norm.bias, norm)
    exact_output = torch.nn.functional.silu(exact_norm(exact_x))
    output.backward(gradient)
    exact_output.backward(gradient.double())
    ours = [output, x.grad, norm.weight.grad, norm.bias.grad, *norm.buffers()]
    exact = [exact_output, exact_x.grad, exact_norm.weight.grad, exact_norm.bias.grad, *exact_norm.buffers()]
    for found, expected in zip(ours, exact, strict=True):
        assert (found - expected).double().norm() < tolerance * expected.double().norm(), shape


@pytest.mark.skipif(not torch.cuda.is_available(), reason="needs a GPU")
@pytest.mark.parametrize("shape", [*SHAPES, (16, 16, 320, 320)])
@pytest.mark.parametrize(("dtype", "tolerance"), [(torch.float32, 1e-3), (torch.bfloat16, 1e-2), (torch.float16, 2e-3)])
@pytest.mark.parametrize("sliced", [True, False])
def test_on_a_gpu(shape, dtype, tolerance, sliced):
    compare_with_torch(shape, dtype, tolerance, "cuda", sliced)


@pytest.mark.skipif(torch.cuda.is_available(), reason="the GPU runs the real kernels")
def test_in_the_interpreter():
    """In a process of its own, since Triton decides when it is imported."""
    subprocess.run([sys.executable, __file__], env=os.environ | {"TRITON_INTERPRET": "1"}, check=True)


if __name__ == "__main__":
    for number, shape in enumerate(SHAPES):
        compare_with_torch(shape, torch.float32, 1e-3, "cpu", sliced=number % 2 == 0)
