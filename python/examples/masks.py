"""Looks up a mask for each board's position in a sparse PyTorch tensor, which PyTorch itself cannot index."""

import numpy as np
import torch
from common import best_time, options

import kernelsmith as ks


def random_masks(boards: int, side: int) -> torch.Tensor:
    """Each position of each board has a mask, of which up to 8 cells are set."""
    owners = torch.cartesian_prod(torch.arange(boards), torch.arange(side), torch.arange(side)).repeat_interleave(8, 0)
    cells = torch.cat([owners, torch.randint(side, (len(owners), 2))], dim=1)
    shape = (boards, side, side, side, side)
    return torch.sparse_coo_tensor(cells.T, torch.ones(len(cells), dtype=torch.bool), shape, check_invariants=False)


def main() -> None:
    given = options(__doc__)
    torch.manual_seed(0)
    boards, side = (10 if given.small else 10_000), 20
    sparse = random_masks(boards, side).coalesce()

    masks = ks.Masks(sparse, table_rank=3, device=given.device)
    positions = torch.column_stack([torch.arange(boards), torch.randint(side, (boards, 2))]).to(masks.device)
    found = torch.from_dlpack(masks.lookup(positions))

    checked = min(boards, 100)
    dense = sparse.narrow_copy(0, 0, checked).to_dense().numpy()
    np.testing.assert_array_equal(found[:checked].cpu().numpy(), dense[tuple(positions[:checked].cpu().numpy().T)])

    time = best_time(lambda: masks.lookup(positions, out=found))
    print(f"{boards:,} masks into a tensor on {found.device}: {time}, equal to NumPy's")


if __name__ == "__main__":
    main()
