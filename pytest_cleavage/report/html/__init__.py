"""The report as one HTML file that needs no network."""

from collections.abc import Iterator, Sequence
from importlib import metadata
from typing import NamedTuple

import jinja2
from plotly.offline import get_plotlyjs

from pytest_cleavage.engine import probes
from pytest_cleavage.gate.run import Run
from pytest_cleavage.gate.verdict import Judged, Verdict
from pytest_cleavage.report import overview, tables
from pytest_cleavage.report.html import across, changes, errors, hubbard
from pytest_cleavage.report.html.blocks import Block, Figure, Slab
from pytest_cleavage.report.html.structures import Embedded


class _Card(NamedTuple):
    anchor: str
    run: Run
    verdict: Verdict
    blocks: list[Block]


class _Group(NamedTuple):
    run: Run  # any of them, for its data
    blocks: list[Block]
    cards: list[_Card]


def render(judged: Sequence[Judged]) -> str:
    cards = [
        _Card(f"run-{number}", *pair, [*changes.blocks(*pair), *hubbard.blocks(*pair)])
        for number, pair in enumerate(overview.failed_first(judged))
    ]
    anchors = {card.run: card.anchor for card in cards}
    groups = []
    for group in tables.by_data(judged):
        detailed = [
            _Card(f"{anchors[run]}-errors", run, verdict, list(errors.blocks(run, verdict)))
            for run, verdict in overview.failed_first(group)
            if run.suite_name == "cleavage" and verdict.metrics
        ]
        if detailed or len(group) > 1:
            groups.append(_Group(group[0][0], list(across.blocks(group)), detailed))
    environment = jinja2.Environment(
        loader=jinja2.PackageLoader(__name__, "page"),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.policies["json.dumps_kwargs"] = {"separators": (",", ":"), "allow_nan": False}
    environment.tests["figure"] = lambda block: isinstance(block, Figure)
    environment.tests["slab"] = lambda cell: isinstance(cell, Slab)
    environment.globals |= {"embedded": Embedded(), "heading": tables.heading, "about": _about}
    return environment.get_template("report.html").render(
        overall=overview.overall(judged),
        cards=cards,
        leading={card.run.suite_name: card.anchor for card in reversed(cards)}.values(),
        groups=[group for group in groups if group.blocks],
        version=metadata.version("pytest-cleavage"),
        plotly=get_plotlyjs(),
    )


def _about(run: Run) -> Iterator[tuple[str, str]]:
    """What is needed to repeat a run."""
    measured = run.measured
    provenance = dict(measured.provenance)
    packages = provenance.pop("packages", {})
    facts = {
        "data digest": run.table.digest,
        **provenance,
        "packages": ", ".join(f"{name} {version}" for name, version in packages.items()),
        "path": measured.path,
        "devices": ", ".join(measured.devices),
        "threads": ", ".join(map(str, measured.threads)),
        "probes": ", ".join(
            f"{name} {'holds' if probes.holds(deviation) else 'fails'}"
            for name, deviation in measured.probes.items()
        ),
    }
    return ((name, str(value)) for name, value in facts.items() if value)
