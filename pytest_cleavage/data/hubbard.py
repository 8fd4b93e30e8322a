"""Where the Materials Project applies a Hubbard U: to these metals, when O or F is present."""

from collections.abc import Collection

U_METALS = ("V", "Cr", "Mn", "Fe", "Co", "Ni", "Mo", "W")


def has_u(elements: Collection[str]) -> bool:
    return ("O" in elements or "F" in elements) and any(metal in elements for metal in U_METALS)
