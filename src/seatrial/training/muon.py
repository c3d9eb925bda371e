"""The orthogonal half of MuSGD (after Jordan et al., Muon, 2024)."""

import math
from collections.abc import Sequence

import torch
from torch import Tensor

_SHARE = 0.2


def orthogonalised(matrices: Tensor) -> Tensor:
    """(N, rows, columns) with their singular values near 1, by five Newton-Schulz steps."""
    if matrices.shape[1] > matrices.shape[2]:
        return orthogonalised(matrices.mT).mT
    x = matrices / (matrices.norm(dim=(1, 2), keepdim=True) + 1e-7)
    for _ in range(5):
        gram = x @ x.mT
        x = torch.baddbmm(x, torch.baddbmm(gram, gram, gram, beta=-4.775, alpha=2.0315), x, beta=3.4445)
    return x


def orthogonalise(tensors: Sequence[Tensor]) -> None:
    """Turn momenta into MuSGD's orthogonal updates, in place. Tensors of one shape are done together."""
    by_shape: dict[torch.Size, list[Tensor]] = {}
    for tensor in tensors:
        by_shape.setdefault(tensor.shape, []).append(tensor)
    for shape, alike in by_shape.items():
        if len(shape) not in (2, 4):
            torch._foreach_zero_(alike)
            continue
        updates = orthogonalised(torch.stack(alike).flatten(2)) * (_SHARE * math.sqrt(max(1, shape[-2] / shape[-1])))
        torch._foreach_copy_(alike, list(updates.unflatten(2, shape[1:]).unbind()))
