"""A family is declared apart from its adapter, so that listing it imports no framework."""

from pytest_cleavage.models.spec import Family

FAMILY = Family(
    adapter="my_extension.adapter:EMTAdapter",
    module="ase",
    calculators=["ase.calculators.emt.EMT"],
    requirements=["ase", "my-extension"],
    framework="",
)
