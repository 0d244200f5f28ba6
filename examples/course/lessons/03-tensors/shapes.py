"""Show how shapes broadcast."""

import torch

for one, other in [((3, 1), (4,)), ((2, 1, 5), (7, 1))]:
    print(one, "with", other, "gives", tuple(torch.broadcast_shapes(one, other)))
