"""What a suite is: data, metrics, checks and figures, each in a file of its own."""

from collections.abc import Sequence
from typing import ClassVar

from pytest_cleavage.core.table import Table
from pytest_cleavage.suites.base.checks import Checks, Published
from pytest_cleavage.suites.base.figures import Figures, Scored
from pytest_cleavage.suites.base.metrics import Rows

__all__ = ["Published", "Rows", "Scored", "Suite"]


class Suite(Checks, Figures):
    """A subclass needs the attributes that have no default, and `open`.

    `values`, `old` and `new` have one finite number for each row of `table`. After failures a
    table may lack rows, or whole groups, but it is never empty.
    """

    #: Other names under which --cleavage-suite runs it, and its place among the suites.
    groups: ClassVar[Sequence[str]] = ()
    order: ClassVar[int] = 100
    #: Whether --cleavage-suite=all runs it.
    in_all: ClassVar[bool] = True

    def on(self, table: Table) -> "Suite":
        """The suite as it is for one set, if its unit depends on that."""
        return self
