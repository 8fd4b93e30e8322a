"""A plain PyTorch loop that logs the surface metrics after each epoch, and keeps the best.

It fine-tunes CHGNet on a few rattled slabs, labelled by ASE's EMT to keep the example small.
"""

import torch
from ase.build import fcc100, fcc111
from ase.calculators.emt import EMT
from chgnet.model import CHGNet, CHGNetCalculator
from pymatgen.io.ase import AseAtomsAdaptor

import pytest_cleavage

model = CHGNet.load(use_device="cpu")
calculator = CHGNetCalculator(model, use_device="cpu")  # It shares the model's live weights.
optimizer = torch.optim.Adam(model.parameters(), lr=1e-4)

graphs, labels = [], []
for seed, cut in enumerate([fcc100, fcc111]):
    slab = cut("Cu", (2, 1, 3), vacuum=7, periodic=True)
    slab.rattle(0.05, seed)
    graphs.append(model.graph_converter(AseAtomsAdaptor.get_structure(slab)))
    labels.append(torch.tensor(EMT().get_forces(slab)))

start = best = pytest_cleavage.evaluate(calculator, data="core", sample=5)
best.save("best.json")
torch.save(model.state_dict(), "best.pt")

model.train()
for epoch in range(1, 3):
    forces = model(graphs, task="ef")["f"]
    loss = (torch.cat(forces) - torch.cat(labels)).square().mean()
    optimizer.zero_grad()
    loss.backward()
    optimizer.step()

    result = pytest_cleavage.evaluate(calculator, data="core", sample=5)
    print(f"epoch {epoch}: loss {loss.item():.4f}, MAPE {result.metrics['mape']:.2f}%")
    if not result.failures and result.metrics["mape"] < best.metrics["mape"]:
        best = result
        best.save("best.json")
        torch.save(model.state_dict(), "best.pt")

print(best)
print(pytest_cleavage.compare(best, start))
