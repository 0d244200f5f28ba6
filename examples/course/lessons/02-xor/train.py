"""Learn exclusive or, which no straight line can separate."""

import argparse
from pathlib import Path

import torch

parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("--seed", type=int, default=0)
parser.add_argument("--device", default="cpu")
parser.add_argument("--out", type=Path, default=Path())
args = parser.parse_args()

torch.manual_seed(args.seed)
x = torch.randn(256, 2, device=args.device)
y = (x.prod(1) < 0).long()
model = torch.nn.Sequential(torch.nn.Linear(2, 16), torch.nn.Tanh(), torch.nn.Linear(16, 2)).to(args.device)
optimiser = torch.optim.Adam(model.parameters(), lr=0.05)

with (args.out / "metrics.csv").open("w") as metrics:
    print("step,loss", file=metrics)
    for step in range(40):
        loss = torch.nn.functional.cross_entropy(model(x), y)
        optimiser.zero_grad()
        loss.backward()
        optimiser.step()
        print(f"{step},{loss.item()}", file=metrics)
torch.save(model.state_dict(), args.out / "model.pt")
print(f"final loss {loss.item():.4f}")
