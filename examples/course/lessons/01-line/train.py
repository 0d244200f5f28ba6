"""Fit a straight line to noisy points."""

import argparse
from pathlib import Path

import torch

parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("--seed", type=int, default=0)
parser.add_argument("--device", default="cpu")
parser.add_argument("--out", type=Path, default=Path())
args = parser.parse_args()

torch.manual_seed(args.seed)
x = torch.randn(256, 1, device=args.device)
y = 3 * x - 1 + 0.1 * torch.randn_like(x)
model = torch.nn.Linear(1, 1).to(args.device)
optimiser = torch.optim.SGD(model.parameters(), lr=0.1)

with (args.out / "metrics.csv").open("w") as metrics:
    print("step,loss", file=metrics)
    for step in range(40):
        loss = torch.nn.functional.mse_loss(model(x), y)
        optimiser.zero_grad()
        loss.backward()
        optimiser.step()
        print(f"{step},{loss.item()}", file=metrics)
torch.save(model.state_dict(), args.out / "model.pt")
print(f"final loss {loss.item():.4f}")
