"""Replay buffers for reinforcement learning."""

from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

from . import _native
from ._types import Array

# A dtype, for a single number, or a dtype and a shape.
Field = Any | tuple[Any, int | Sequence[int]]


class _Buffer:
    def __init__(
        self, capacity: int, fields: Mapping[str, Field], alpha: float | None, device: Any, seed: int | None
    ) -> None:
        pairs = {name: field if isinstance(field, tuple) else (field, ()) for name, field in fields.items()}
        for name, pair in pairs.items():
            if len(pair) != 2 or pair[0] is None:
                raise TypeError(f"the field {name!r} must be a dtype, or a dtype and a shape, and is {fields[name]!r}")
        described = [(name, dtype, shape) for name, (dtype, shape) in pairs.items()]
        self._ring = _native.Ring(capacity, described, alpha, "cpu" if device is None else device, seed)
        self._names = list(fields)
        self._capacity = capacity

    @property
    def capacity(self) -> int:
        """The number of slots."""
        return self._capacity

    @property
    def device(self) -> str:
        """The name of its device, such as "cpu" or "cuda:0"."""
        return self._ring.device

    def __len__(self) -> int:
        """The number of filled slots. This waits for the device."""
        return len(self._ring)

    def add(self, /, **record: Any) -> None:
        """Adds one record, with a keyword for each field. Its arrays may be on any device."""
        self._ring.insert(self._in_order(record), True)

    def extend(self, /, **records: Any) -> None:
        """Adds a batch, with a keyword for each field. Each array has a row for each record, and may be on any device."""
        self._ring.insert(self._in_order(records), False)

    def records(self) -> dict[str, Array]:
        """A copy of the filled slots. Record `n`, counting from 0, went to slot `n % capacity`."""
        return self._by_name(self._ring.records())

    def _in_order(self, values: dict[str, Any]) -> list[Any]:
        if values.keys() != set(self._names):
            raise TypeError(f"a record has the fields {self._names}, and this one has {list(values)}")
        return [values[name] for name in self._names]

    def _by_name(self, arrays: list[Array]) -> dict[str, Array]:
        return dict(zip(self._names, arrays, strict=True))

    def __repr__(self) -> str:
        return f"{type(self).__name__}(capacity={self.capacity}, fields={self._names}, device={self.device!r})"


class ReplayBuffer(_Buffer):
    """A ring of records that stays on a device. Once it is full, each new record replaces the oldest.

    `fields` gives 1 to 12 names, each with a dtype or with a dtype and a shape:
    `{"obs": (np.uint8, (4, 84, 84)), "reward": np.float32}`. The same seed gives the same batches on every device.
    """

    def __init__(
        self, capacity: int, fields: Mapping[str, Field], *, device: Any = "cpu", seed: int | None = None
    ) -> None:
        super().__init__(capacity, fields, None, device, seed)

    def sample(self, size: int) -> dict[str, Array]:
        """Draws `size` records from the filled slots, independently and so with repeats."""
        return self._by_name(self._ring.sample(size, 0.0)[0])


class WeightedBatch(NamedTuple):
    """Records that were drawn by priority, the slots that they came from, and their importance weights."""

    records: dict[str, Array]
    slots: Array
    weights: Array


class PrioritizedReplayBuffer(_Buffer):
    """As `ReplayBuffer`, but a slot is drawn in proportion to its priority to the power `alpha`.

    A new record gets the greatest priority that was ever given, or 1 if that is greater.
    """

    def __init__(
        self,
        capacity: int,
        fields: Mapping[str, Field],
        *,
        alpha: float = 0.6,
        device: Any = "cpu",
        seed: int | None = None,
    ) -> None:
        super().__init__(capacity, fields, float(alpha), device, seed)

    def sample(self, size: int, beta: float = 0.4) -> WeightedBatch:
        """Draws `size` records. No weight is over 1, and with a `beta` of 1 they make up for the priorities in full."""
        arrays, slots, weights = self._ring.sample(size, beta)
        assert weights is not None
        return WeightedBatch(self._by_name(arrays), slots, weights)

    def update_priorities(self, slots: Any, priorities: Any) -> None:
        """Gives each slot a float32 priority. Where slots repeat, the last one wins. A priority of 0 is never drawn."""
        self._ring.update_priorities(slots, priorities)
