"""Bugs that shipped in other projects, planted in CHGNet or SevenNet-0.

Each is named by its tracker's entry or its commit.
"""

import numpy as np
from faults import around, result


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


def references_taken_twice(subject, patch):
    def after(calculator, atoms):
        rows = [subject.rows[number] for number in atoms.numbers]
        calculator.results["energies"] -= subject.references[rows].numpy()

    around(after=after)(subject, patch)


def lost_at_the_cells_edge(build, cutoff, pbc, cell, positions):
    """A coordinate just below zero wraps to exactly one, and its atom falls in no bin."""
    lost = ((positions @ np.linalg.pinv(cell) % 1 == 1) & pbc).any(axis=1)
    found = build(cutoff, pbc, cell, positions)
    return tuple(array[~(lost[found[0]] | lost[found[1]])] for array in found)


def no_own_images(build, *arguments):
    found = build(*arguments)
    return tuple(array[found[0] != found[1]] for array in found)


def wrapped_along_open_axes(atoms):
    if atoms.cell.rank == 3:
        atoms.wrap(pbc=True)


def box_of_no_thickness(atoms):
    if not atoms.pbc.any() and len(atoms) > 1 and (np.ptp(atoms.positions, axis=0) == 0).any():
        raise ZeroDivisionError("the bins have no width")


def listed_in_fractions(build, cutoff, pbc, cell, positions):
    if not all(pbc):
        return build(cutoff, pbc, cell, positions)
    first, second, _, shifts = build(cutoff, pbc, cell, positions @ np.linalg.inv(cell))
    vectors = positions[second] - positions[first] + shifts @ cell
    near = np.linalg.norm(vectors, axis=1) < cutoff
    return first[near], second[near], vectors[near], shifts[near]


def only_right_handed(atoms):
    if atoms.cell.handedness < 0:
        raise ValueError("the cell's volume is negative")


def some_bond_is_needed(subject, patch):
    converter = type(subject.model.graph_converter)
    convert = converter.forward

    def damaged(*arguments, **keywords):
        if not len((graph := convert(*arguments, **keywords)).atom_graph):
            raise IndexError("too many indices for tensor of dimension 1")
        return graph

    patch(converter, "forward", damaged)


#: The first ten that a search of trackers described, after the checks were written. Those of
#: Atomistica, TorchSim and KLIFF passed, and each then got a case.
HELD_OUT = {
    "A stress of zero (MACE 481)": ("0.3.0", result("stress", np.zeros_like)),
    "The other sign of stress (apax 150)": ("0.3.0", result("stress", np.negative)),
    "Atoms' energies less two references (MACE 425)": ("7net-0", references_taken_twice),
    "A coordinate just below zero (Atomistica 30)": ("7net-0", neighbours(lost_at_the_cells_edge)),
    "No edge to an atom's own image (FeNNol 11)": ("7net-0", neighbours(no_own_images)),
    "Wrapping along open axes (TorchSim 575)": ("0.3.0", around(wrapped_along_open_axes)),
    "A molecule along an axis (KLIFF 37)": ("7net-0", around(box_of_no_thickness)),
    "Neighbours from fractions (apax 259)": ("7net-0", neighbours(listed_in_fractions)),
    "No left-handed cells (fairchem 2134)": ("7net-0", around(only_right_handed)),
    "Only lone atoms (CHGNet 176)": ("0.3.0", some_bond_is_needed),
}
