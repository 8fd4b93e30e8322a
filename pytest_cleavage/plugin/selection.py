"""Whether pytest's test selection may leave out the gate.

Only a selection typed on the command line may. One from `addopts`, `--lf` or another plugin is
about the project's own tests, and a gate that was asked for still runs.
"""

from __future__ import annotations

import re
from dataclasses import dataclass

import pytest

from pytest_cleavage.plugin.options import OPTIONS


@dataclass(frozen=True)
class Selected:
    #: Whether -k, -m or --deselect was typed.
    typed: bool
    #: Whether the user's words make it no fault if that leaves out every shard.
    leaves_out_gate: bool

    @classmethod
    def of(cls, config: pytest.Config, parser: pytest.Parser) -> Selected:
        typed = vars(parser.parse_known_args([*map(str, config.invocation_params.args)]))
        expressions = f"{typed.get('keyword') or ''} {typed.get('markexpr') or ''}".strip()
        deselected = typed.get("deselect") or []
        by_name = bool(
            re.search(r"\bnot\s+cleavage\b", expressions)
            or {"cleavage", "cleavage::"} & set(deselected)
        )
        asked = any(typed.get(option.key) is not None for option in OPTIONS.values())
        asked |= bool(typed.get("benchmark_compare_fail"))
        selects = bool(expressions or deselected)
        return cls(selects, by_name or (selects and not asked))
