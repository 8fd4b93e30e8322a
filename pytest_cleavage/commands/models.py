"""`pytest-cleavage models`: each model, and whether it can run here."""

import argparse
import sys
import textwrap
from pathlib import Path
from typing import Any

from pytest_cleavage.core import project
from pytest_cleavage.core.errors import CleavageError
from pytest_cleavage.core.text import format_table
from pytest_cleavage.models.catalogue import environments, registry
from pytest_cleavage.models.spec import ModelSpec


def register(subparsers: Any) -> None:
    parser = subparsers.add_parser("models", help="list the models, and whether each can run here")
    parser.add_argument("names", nargs="*", metavar="NAME", help="show all that is known of these")
    parser.add_argument("--python", metavar="PATH", help="ask about this interpreter instead")
    parser.set_defaults(run=run)


def run(options: argparse.Namespace) -> None:
    here, root = Path.cwd(), project.find_root()
    known = registry.known_models(root)
    python = registry.interpreter(options.python, here) if options.python else None
    specs = [registry.resolve(name, known, here) for name in options.names] or known.values()
    states = [(spec, *_state(spec, python, root)) for spec in specs]
    if options.names:
        print("\n\n".join(_details(*state) for state in states))
        return
    rows = [
        [spec.name, spec.family or "factory", state, spec.licence, spec.training]
        for spec, state, _ in states
    ]
    print(format_table([["model", "family", "runs here", "licence", "trained on"], *rows], left=5))
    if fixes := {(spec.family, fix): None for spec, _, fix in states if fix}:
        print("\nTo run the others, add --cleavage-isolate, or install a family (some clash):")
        print(textwrap.indent(format_table([[str(family), fix] for family, fix in fixes], 2), "  "))
    if any(spec.gated for spec in specs):
        print(f"\nGated weights: {registry.GATED_ADVICE}")


def _state(spec: ModelSpec, python: str | None, root: Path) -> tuple[str, str]:
    """Whether the model can run, and if not, the command that installs its package."""
    gated = ", gated" if spec.gated else ""
    try:
        python = python or registry.interpreter(spec.python or sys.executable, root)
    except CleavageError:
        return f"no: no Python at {spec.python}", ""
    if spec.checkpoint_is_missing:
        return "no: its checkpoint is missing", ""
    if spec.family is None:
        return "if its factory does", ""
    family = registry.families()[spec.family]
    if family.module in environments.installed_in(python, root):
        return f"yes{gated}", ""
    if environments.built_python(spec.family):
        return f"with --cleavage-isolate{gated}", ""
    return f"no{gated}", family.install_command(python)


def _details(spec: ModelSpec, state: str, fix: str) -> str:
    facts = {
        "also called": ", ".join(spec.aliases),
        "family": spec.family,
        "factory": spec.factory,
        "checkpoint": spec.checkpoint,
        "head": spec.head,
        "dtype": spec.dtype,
        "trained on": spec.training,
        "licence": spec.licence,
        "variant": spec.assumed_variant,
        "runs here": state,
        "install": fix,
        "gated": registry.GATED_ADVICE if spec.gated else "",
    }
    return "\n".join([spec.name, *(f"  {key:<13}{fact}" for key, fact in facts.items() if fact)])
