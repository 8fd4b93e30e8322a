"""The built-in suite: one test for each model and shard. The gate follows as a test of its own."""

import pytest

from pytest_cleavage.engine.engine import Evaluated
from pytest_cleavage.plugin.fixtures import Shard


def test_shard(cleavage_shard: Shard, cleavage_result: Evaluated) -> None:
    errors = cleavage_result.errors
    if errors and not cleavage_shard.selection.part:  # A part leaves its failures to `merge`.
        pytest.fail("\n".join(f"{row}: {why}" for row, why in errors.items()), pytrace=False)


# Collected whatever the project's `python_functions` says.
test_shard.__test__ = True  # type: ignore[attr-defined]
