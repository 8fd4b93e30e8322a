"""Faults of weights and of code, each a function that damages a loaded model.

A fault of code is planted in the makers' own classes, as a commit to their repository would be,
so the calculator is still of a known family and the fast path is tried.
"""

import numpy as np
import torch
from ase import units
from ase.data import atomic_numbers


def row(subject, symbol):
    return subject.rows[atomic_numbers[symbol]]


def swapped(first, second):
    def damage(subject, patch):
        rows = [row(subject, first), row(subject, second)]
        subject.embedding[rows] = subject.embedding[rows[::-1]]

    return damage


def copied(target, source):
    return lambda s, patch: s.embedding[row(s, target)].copy_(s.embedding[row(s, source)])


def lost_reference(symbol):
    return lambda s, patch: s.references[row(s, symbol)].zero_()


def changed(names, change):
    """Apply `change` to each of the weights whose name starts with one of these."""

    def damage(subject, patch):
        for name, weights in subject.model.named_parameters():
            if name.startswith(names) and "composition" not in name:
                weights.data.copy_(change(weights.data))

    return damage


def quantised(weights):
    step = weights.abs().max() / 7
    return (weights / step).round() * step if step else weights


def noisy(weights):
    noise = torch.randn(weights.shape, generator=torch.Generator().manual_seed(0))
    return weights * (1 + 0.15 * noise)


WEIGHTS = {
    "Cu and Zn swapped": ("0.3.0", swapped("Cu", "Zn")),
    "Gd and U swapped": ("0.3.0", swapped("Gd", "U")),
    "O and S swapped": ("7net-0", swapped("O", "S")),
    "Sr and Ba swapped": ("7net-0", swapped("Sr", "Ba")),
    "Ni given Pd's embedding": ("7net-0", copied("Ni", "Pd")),
    "Br given Cl's embedding": ("0.3.0", copied("Br", "Cl")),
    "Embeddings off by one row": ("7net-0", lambda s, _: s.embedding.copy_(s.embedding.roll(1, 0))),
    "NaN embeddings past Cr": ("0.3.0", lambda s, _: s.embedding[24:].fill_(np.nan)),
    "NaN embedding for Pu": ("0.3.0", lambda s, _: s.embedding[93].fill_(np.nan)),
    "Reference energies lost": ("0.3.0", lambda s, _: s.references.zero_()),
    "W's reference energy lost": ("7net-0", lost_reference("W")),
    "Reference energies off by one row": (
        "0.3.0",
        lambda s, _: s.references.copy_(s.references.roll(1)),
    ),
    "A bond layer zeroed": ("0.3.0", changed(("bond_conv_layers.0.mlp_out",), torch.zeros_like)),
    "An atom layer zeroed": ("0.3.0", changed(("atom_conv_layers.3.mlp_out",), torch.zeros_like)),
    "A layer loaded backwards": ("7net-0", changed(("2_self_interaction_1",), lambda w: w.flip(0))),
    "Wrong mean of neighbours": ("7net-0", changed(("4_convolution.denom",), lambda w: 1.5 * w)),
    "Weights rounded to 4 bits": ("0.3.0", changed(("",), quantised)),
    "Noise of 15% in every weight": ("0.3.0", changed(("",), noisy)),
    "The readout 10% too small": ("0.3.0", lambda s, _: s.readout.mul_(0.9)),
}


def around(before=None, after=None):
    """`before` changes a copy of the atoms. `after` gets the calculator and the real ones."""

    def damage(subject, patch):
        calculate = type(subject.calculator).calculate

        def damaged(self, atoms=None, *arguments, **keywords):
            seen = atoms.copy()
            if before:
                before(seen)
            calculate(self, seen, *arguments, **keywords)
            self.atoms = atoms.copy()
            if after:
                after(self, atoms)

        patch(type(subject.calculator), "calculate", damaged)

    return damage


def result(name, change):
    return around(after=lambda self, _: self.results.update({name: change(self.results[name])}))


def cutoff(name, value):
    return lambda subject, patch: patch(subject.model.graph_converter, name, value)


def large_cells_lose_images(subject, patch):
    converter = type(subject.model.graph_converter)
    convert = converter.forward

    def damaged(self, structure, *arguments, **keywords):
        graph = convert(self, structure, *arguments, **keywords)
        if len(structure) > 12:
            graph.neighbor_image = graph.neighbor_image * 1.01
        return graph

    patch(converter, "forward", damaged)


def nearest_images_only(subject, patch):
    from sevenn.train import dataload

    build = dataload._graph_build_f

    def damaged(*arguments):
        found = build(*arguments)
        return tuple(array[abs(found[3]).max(axis=1) <= 1] for array in found)

    patch(dataload, "_graph_build_f", damaged)


def open_first_axis(atoms):
    if len(atoms) > 1:
        atoms.cell[0] *= 3


def half_precision_positions(atoms):
    atoms.positions = atoms.positions.astype(np.float16)


def half_precision_layers(subject, patch):
    forward = torch.nn.Linear.forward
    patch(torch.nn.Linear, "forward", lambda self, x: forward(self, x).bfloat16().float())


def angle_layers_skipped(subject, patch):
    patch(type(subject.model.bond_conv_layers[0]), "forward", lambda self, **x: x["bond_feas"])


def last_convolution_skipped(subject, patch):
    layer = subject.model._modules["4_self_interaction_2"]
    forward = layer.forward

    def damaged(data):
        data = forward(data)
        data[layer.key_output] = 0 * data[layer.key_output]
        return data

    patch(layer, "forward", damaged)


CODE = {
    "Atom cutoff 5 Å, not 6": ("0.3.0", cutoff("atom_graph_cutoff", 5.0)),
    "Bond cutoff 2.5 Å, not 3": ("0.3.0", cutoff("bond_graph_cutoff", 2.5)),
    "Wrong images in cells of over 12 atoms": ("0.3.0", large_cells_lose_images),
    "Nearest periodic images only": ("7net-0", nearest_images_only),
    "One axis not periodic": ("0.3.0", around(open_first_axis)),
    "Energy in rydbergs": ("0.3.0", result("energy", lambda e: e / units.Ry)),
    "Energy 15% too large": ("0.3.0", result("energy", lambda e: e * 1.15)),
    "Forces of the wrong sign": ("7net-0", result("forces", np.negative)),
    "Forces per bohr": ("0.3.0", result("forces", lambda f: f * units.Bohr)),
    "Forces in reverse order": ("0.3.0", result("forces", lambda f: f[::-1])),
    "Forces NaN": ("0.3.0", result("forces", lambda f: f * np.nan)),
    "No forces": ("0.3.0", around(after=lambda self, _: self.results.pop("forces"))),
    "Stress in GPa": ("0.3.0", result("stress", lambda s: s / units.GPa)),
    "Stress of the wrong sign": ("7net-0", result("stress", np.negative)),
    "Positions in half precision": ("0.3.0", around(half_precision_positions)),
    "Layers in half precision": ("0.3.0", half_precision_layers),
    "Angle layers skipped": ("0.3.0", angle_layers_skipped),
    "Last convolution skipped": ("7net-0", last_convolution_skipped),
}
