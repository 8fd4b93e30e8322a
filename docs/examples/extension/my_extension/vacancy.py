"""A whole suite: the energy of an unrelaxed vacancy in three metals, against made-up references."""

from ase.build import bulk

from pytest_cleavage.core.structure import Structure
from pytest_cleavage.data.dataset import Contents, Row, Term
from pytest_cleavage.data.store import convert_once
from pytest_cleavage.suites.base import Suite
from pytest_cleavage.suites.metric import Metric

REFERENCES = {"Al": 0.7, "Cu": 1.1, "Ni": 1.5}


def read():
    rows = []
    for metal, reference in REFERENCES.items():
        whole = bulk(metal, cubic=True).repeat(2)
        terms = [Term(Structure.of(whole[1:]), 1), Term(Structure.of(whole), -31 / 32)]
        rows.append(Row(metal, metal, terms, reference))
    return Contents(rows)


class Vacancy(Suite):
    name = "vacancy"
    named_data = ("fcc",)
    noun = "crystal"
    unit = "eV"
    metrics = {"mae": Metric("MAE", lambda rows: abs(rows.errors).mean(), "eV", tolerance=0.05)}

    def open(self, source):
        return convert_once("fcc", REFERENCES, read)


SUITE = Vacancy()
