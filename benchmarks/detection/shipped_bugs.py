"""Bugs that shipped in other projects, planted in CHGNet or SevenNet-0.

Each is named by its tracker's entry or its commit.
"""

import numpy as np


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


def neighbours(change):
    """`change` gets SevenNet's function that lists them, and then that function's arguments."""

    def damage(subject, patch):
        from sevenn.train import dataload

        build = dataload._graph_build_f
        patch(dataload, "_graph_build_f", lambda *arguments: change(build, *arguments))

    return damage


def shears_in_another_order(calculator, atoms):
    calculator.results["stress"] = calculator.results["stress"][[0, 1, 2, 5, 3, 4]]


def cutoff_arguments_swapped(subject, patch):
    function = subject.model.edge_embedding.cutoff_function
    start, end = function.r_on, function.r_cut
    patch(function, "r_on", end)
    patch(function, "r_cut", start)


def no_free_energy(subject, patch):
    around(after=lambda calculator, _: calculator.results.pop("free_energy"))(subject, patch)
    declared = [name for name in subject.calculator.implemented_properties if name != "free_energy"]
    patch(subject.calculator, "implemented_properties", declared)


def open_axes_enlarge_the_volume(calculator, atoms):
    for length in atoms.cell.lengths()[~atoms.pbc]:
        calculator.results["stress"] *= length / (30 * (abs(atoms.positions).max() + 1))


def images_of_a_wrapped_cell(build, cutoff, pbc, cell, positions):
    reach = np.ceil(cutoff * np.linalg.norm(np.linalg.pinv(cell), axis=0))
    found = build(cutoff, pbc, cell, positions)
    return tuple(array[(abs(found[3]) <= reach).all(axis=1)] for array in found)


def angles_detached(subject, patch):
    encoder = type(subject.model.angle_basis_expansion)
    forward = encoder.forward
    patch(encoder, "forward", lambda *arguments: forward(*arguments).detach())


def moves_unnoticed(subject, patch):
    check = type(subject.calculator).check_state
    patch(
        type(subject.calculator),
        "check_state",
        lambda *arguments: [change for change in check(*arguments) if change != "positions"],
    )


#: The contract's checks were written with these in view.
SEEN = {
    "Stress with an open axis (MACE 1509)": ("0.3.0", around(after=open_axes_enlarge_the_volume)),
    "Atoms outside the cell (fairchem 783)": ("7net-0", neighbours(images_of_a_wrapped_cell)),
    "A stale energy after a move (AIMNet2 30)": ("0.3.0", moves_unnoticed),
    "No free energy (SevenNet f4fb397)": ("7net-0", no_free_energy),
    "Shears in another order (SevenNet 5f5174d)": ("7net-0", around(after=shears_in_another_order)),
    "A jump at the cutoff (SevenNet 4c0e040)": ("7net-0", cutoff_arguments_swapped),
    "Forces without their angles (MatGL 834)": ("0.3.0", angles_detached),
}
HELD_OUT = {}
