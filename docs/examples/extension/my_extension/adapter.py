from ase.calculators.emt import EMT

from pytest_cleavage.models.adapter import Adapter


class EMTAdapter(Adapter):
    shortcuts = {"primitive", "shared-bulk"}

    @classmethod
    def load(cls, spec, device):
        """The calculator for a model's table. `spec.checkpoint` names its weights."""
        return EMT(**spec.options)

    def atomic_numbers(self):
        return [13, 28, 29, 46, 47, 78, 79]
