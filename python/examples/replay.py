"""Trains a PyTorch critic from a replay buffer that stays on its device. No batch is copied on its way to PyTorch."""

import numpy as np
import torch
from common import best_time, options
from numpy.typing import NDArray

import kernelsmith as ks

DISCOUNT = 0.5


def play(count: int, side: int, random: np.random.Generator) -> dict[str, NDArray]:
    """A made-up game whose reward is the first frame's brightness, plus the first action."""
    brightness = random.random((count, 1, 1, 1))
    obs = (brightness * 200).astype(np.uint8) + random.integers(0, 50, (count, 4, side, side), dtype=np.uint8)
    action = random.random((count, 6), dtype=np.float32)
    reward = (brightness.ravel() + action[:, 0]).astype(np.float32)
    return {"obs": obs, "action": action, "reward": reward, "next_obs": obs[::-1], "done": random.random(count) < 0.5}


class Critic(torch.nn.Module):
    def __init__(self) -> None:
        super().__init__()
        self.layers = torch.nn.Sequential(torch.nn.Linear(4 + 6, 32), torch.nn.ReLU(), torch.nn.Linear(32, 1))

    def forward(self, obs: torch.Tensor, action: torch.Tensor) -> torch.Tensor:
        return self.layers(torch.cat([obs[..., ::8, ::8].float().mean((2, 3)) / 255, action], dim=1)).squeeze(1)


def train(buffer: ks.ReplayBuffer, batch_size: int, steps: int) -> list[float]:
    critic, losses = Critic().to(buffer.device), []
    optimizer = torch.optim.Adam(critic.parameters(), lr=0.02)
    for _ in range(steps):
        batch = {name: torch.from_dlpack(field) for name, field in buffer.sample(batch_size).items()}
        with torch.no_grad():
            target = batch["reward"] + DISCOUNT * critic(batch["next_obs"], batch["action"]) * ~batch["done"]
        loss = torch.nn.functional.mse_loss(critic(batch["obs"], batch["action"]), target)
        optimizer.zero_grad()
        loss.backward()
        optimizer.step()
        losses.append(loss.item())
    return losses


def main() -> None:
    given, random = options(__doc__), np.random.default_rng(0)
    torch.manual_seed(0)
    capacity, side, batch_size = (200, 8, 64) if given.small else (20_000, 84, 1024)
    frames = (np.uint8, (4, side, side))
    fields = {"obs": frames, "action": (np.float32, 6), "reward": np.float32, "next_obs": frames, "done": np.bool_}
    buffer = ks.ReplayBuffer(capacity, fields, device=given.device, seed=0)
    played = play(capacity, side, random)
    buffer.extend(**played)

    # Actions are all different, so each tells which record was drawn.
    batch, row_of = buffer.sample(batch_size), {action.tobytes(): row for row, action in enumerate(played["action"])}
    rows = [row_of[action.tobytes()] for action in np.asarray(batch["action"])]
    for name, field in played.items():
        np.testing.assert_array_equal(batch[name], field[rows])

    losses = train(buffer, batch_size, 100)
    assert losses[-1] < losses[0] / 2
    time = best_time(lambda: buffer.sample(batch_size))
    print(f"{batch_size:,} of {capacity:,} records on {buffer.device}: {time}, equal to NumPy's")
    print(f"the loss fell from {losses[0]:.3f} to {losses[-1]:.3f} in {len(losses)} steps")


if __name__ == "__main__":
    main()
