"""The stand-in kernels give PyTorch's own results."""

import pytest
from hypothesis import given
from hypothesis import strategies as st

torch = pytest.importorskip("torch")

from pytest_cleavage.models.cpu_kernels import CpuKernels  # noqa: E402

SIZES = {"z": 70, "u": 40, "i": 3, "j": 5, "k": 11}


def tensor(axes):
    return torch.randn([SIZES[axis] for axis in axes], generator=torch.Generator().manual_seed(0))


def agree(function, *arguments, constant=None):
    """Whether the kernel was used, once its result has been checked."""
    module = torch.nn.Module()
    module.register_buffer("table", constant)
    expected = function(*arguments)
    with CpuKernels(module):
        found = [function(*arguments) for _ in range(2)][-1]
    torch.testing.assert_close(found, expected, rtol=1e-4, atol=1e-4)
    return found.stride() != expected.stride()


@given(first=st.permutations("zui"), second=st.permutations("zj"), output=st.permutations("zuij"))
def test_outer_products(first, second, output):
    for kept in (output, output[1:]):
        equation = f"{''.join(first)},{''.join(second)}->{''.join(kept)}"
        agree(torch.einsum, equation, tensor(first), tensor(second))


@given(first=st.permutations("zuij"), second=st.permutations("ijk"), sparse=st.booleans())
def test_contractions(first, second, sparse):
    table = tensor(second)
    table *= table > (2 if sparse else -9)
    dims = [first.index(axis) - 4 for axis in "ij"], [second.index(axis) for axis in "ij"]
    assert agree(torch.tensordot, tensor(first), table, dims, constant=table if sparse else None)


@given(stored=st.permutations("zuij"), second=st.permutations("zuj"), output=st.permutations("zui"))
def test_a_short_sum_in_any_layout(stored, second, output):
    first = tensor(stored).permute([stored.index(axis) for axis in "zuij"])
    agree(torch.einsum, f"zuij,{''.join(second)}->{''.join(output)}", first, tensor(second))


def test_linear_layers():
    for rows in (tensor("zui").reshape(70, -1), tensor("uiz").reshape(-1, 70).T):
        weight = tensor("kui").reshape(11, -1)
        agree(torch.nn.functional.linear, rows, weight, tensor("k"))
        agree(torch.Tensor.matmul, rows, weight.T)
        agree(torch.Tensor.matmul, rows.double(), weight.T.double())
