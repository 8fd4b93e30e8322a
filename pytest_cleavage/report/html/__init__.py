"""The report as one HTML file that needs no network."""

from collections.abc import Iterator, Sequence
from importlib import metadata
from typing import NamedTuple

import jinja2
import numpy as np
from plotly.offline import get_plotlyjs

from pytest_cleavage.engine import probes
from pytest_cleavage.gate.run import Run
from pytest_cleavage.gate.verdict import Judged, Verdict
from pytest_cleavage.models.spec import Provenance
from pytest_cleavage.report import overview, tables
from pytest_cleavage.report.html import changes
from pytest_cleavage.report.html.structures import Embedded
from pytest_cleavage.suites.base import Scored
from pytest_cleavage.suites.blocks import Block, Cell, Figure, Listing, Marked, Slab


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
    scored = {run: _scored(run, verdict) for run, verdict in judged if verdict.metrics}
    cards = []
    for number, (run, verdict) in enumerate(overview.failed_first(judged)):
        own = run.suite.run_blocks(scored[run]) if run in scored else []
        cards.append(_Card(f"run-{number}", run, verdict, [*changes.blocks(run, verdict), *own]))
    anchors = {card.run: card.anchor for card in cards}
    groups = []
    for group in tables.by_data(judged):
        first, models = group[0][0], [scored[run] for run, _ in group if run in scored]
        detailed = [
            _Card(f"{anchors[run]}-errors", run, verdict, blocks)
            for run, verdict in overview.failed_first(group)
            if run in scored and (blocks := list(run.suite.error_blocks(scored[run])))
        ]
        if models and (detailed or len(group) > 1):
            across = first.suite.comparison_blocks(models, tables.published_for(first))
            groups.append(_Group(first, [_ranking(group), *across], detailed))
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
    environment.globals |= {"embedded": Embedded(), "about": _about}
    environment.globals |= {"heading": tables.heading, "word": tables.word}
    return environment.get_template("report.html").render(
        overall=overview.overall(judged),
        cards=cards,
        leading={card.run.suite_name: card.anchor for card in reversed(cards)}.values(),
        groups=groups,
        version=metadata.version("pytest-cleavage"),
        plotly=get_plotlyjs(),
    )


def _scored(run: Run, verdict: Verdict) -> Scored:
    table, values = run.scored
    old = table.values(verdict.baseline_predictions)
    comparable = old if np.isfinite(old).all() else None
    milliseconds, path = tables.milliseconds(run), run.measured.path
    return Scored(run.model, table, values, comparable, verdict.metrics, milliseconds, path)


def _ranking(group: Sequence[Judged]) -> Listing:
    table, first = overview.standings(group, with_published=True), group[0][0]
    rows: list[list[Cell]] = [
        [Marked(name, "name"), Marked(word, word.lower()), *rest]
        for name, word, *rest in table.rows
    ]
    caption = "Best first. Time is the mean for one structure."
    if first.suite.trivial_models(first.table):
        caption += " A name in brackets is a trivial model, such as the set's mean for every row."
    if published := tables.published_for(first):
        caption += f" Published rows are {published.title} of {published.citation}."
    headings = [f"{text}\n{unit}" for text, unit in zip(table.headings, table.units, strict=True)]
    return Listing("Ranking", caption, headings, rows, width=12)


def _about(run: Run) -> Iterator[tuple[str, str]]:
    """What is needed to repeat a run."""
    measured = run.measured
    provenance = measured.provenance or Provenance()
    packages = provenance.packages
    facts = {
        "data digest": run.table.digest,
        **provenance.facts(),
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
