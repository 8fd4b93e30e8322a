"""Faults of weights that are drawn by lot, so that no bound was chosen with them in view."""

import random

import faults
import torch
from ase.data import chemical_symbols

from pytest_cleavage.results.rules import Rules

EACH = 4


def wiped(symbol):
    return lambda subject, _: subject.embedding[faults.row(subject, symbol)].zero_()


def draw(subject, seed=0):
    """By kind, and then by label."""
    lot = random.Random(seed)
    symbols = sorted({chemical_symbols[n] for n in subject.rows} - set(Rules().ignored_elements))
    layers = [
        name
        for name, weights in subject.model.named_parameters()
        if weights.ndim == 2 and min(weights.shape) > 1
    ]

    def each(choices, count, make):
        drawn = lot.sample(choices, count * EACH)
        picks = [drawn[start::EACH] for start in range(EACH)]
        return {" and ".join(pick): make(*pick) for pick in picks}

    return {
        "wiped": each(symbols, 1, wiped),
        "swapped": each(symbols, 2, faults.swapped),
        "overwritten": each(symbols, 2, faults.copied),
        "lost reference energy": each(symbols, 1, faults.lost_reference),
        "zeroed layer": each(layers, 1, lambda name: faults.changed(name, torch.zeros_like)),
        "reversed layer": each(layers, 1, lambda name: faults.changed(name, torch.flipud)),
        "every weight": {
            "in 4 bits": faults.changed("", faults.quantised),
            "with 15% of noise": faults.changed("", faults.noisy),
        },
    }
