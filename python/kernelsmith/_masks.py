"""Tables of boolean masks."""

from collections.abc import Sequence
from typing import Any, Literal

from . import _native

Storage = Literal["packed", "sparse"]


class Masks:
    """A table of boolean masks that is stored compactly on a device, and looked up in batches.

    `masks` is an array of `bool`s, or a sparse tensor of PyTorch's. Its first `table_rank` axes choose a mask, and
    the others are the mask's own. "packed" storage takes a bit for each cell. "sparse" storage takes 4 bytes for each
    cell that is set, and 8 for each mask. The table is on the device of `masks`, unless `device` names another.
    """

    def __init__(self, masks: Any, table_rank: int = 1, *, storage: Storage = "packed", device: Any = None) -> None:
        if "sparse" in str(getattr(masks, "layout", "")):
            masks = masks.to_sparse_coo().coalesce()
            # The values have any axes of the tensor that are dense.
            found = masks.values().nonzero()
            cells = found.new_empty(len(found), masks.dim())
            cells[:, : masks.sparse_dim()] = masks.indices().T[found[:, 0]]
            cells[:, masks.sparse_dim() :] = found[:, 1:]
            self._table = _native.MaskTable.of_cells(cells, masks.shape, table_rank, storage, device)
        else:
            self._table = _native.MaskTable.of_dense(masks, table_rank, storage, device)

    @classmethod
    def from_cells(
        cls, cells: Any, shape: Sequence[int], table_rank: int = 1, *, storage: Storage = "packed", device: Any = None
    ) -> "Masks":
        """Makes a table with no dense copy. `cells` has a row of int64 coordinates for each cell that is set."""
        masks = cls.__new__(cls)
        masks._table = _native.MaskTable.of_cells(cells, shape, table_rank, storage, device)
        return masks

    @property
    def shape(self) -> tuple[int, ...]:
        """The shape that the dense masks would have."""
        table, mask = self._table.shapes
        return (*table, *mask)

    @property
    def device(self) -> str:
        """The name of its device, such as "cpu" or "cuda:0"."""
        return self._table.device

    def lookup(self, positions: Any, *, out: Any = None) -> Any:
        """The mask at each position. The last axis of `positions` has an index for each of the table's axes.

        An index that is negative or too large raises `IndexError`.
        """
        positions, rank = _native.asarray(positions), len(self._table.shapes[0])
        if positions.shape[-1:] != (rank,):
            raise ValueError(
                f"the last axis of `positions` must have length {rank}, and its shape is {positions.shape}"
            )
        return self._table.lookup([positions[..., axis] for axis in range(rank)], out)

    def __getitem__(self, indices: Any) -> Any:
        """The same, with an array or an integer for each of the table's axes, as in `masks[i, j]`."""
        return self._table.lookup(indices if isinstance(indices, tuple) else (indices,), None)

    # Python would otherwise count through `__getitem__`.
    __iter__ = None

    def __repr__(self) -> str:
        return f"Masks(shape={self.shape}, table_rank={len(self._table.shapes[0])}, device={self.device!r})"
