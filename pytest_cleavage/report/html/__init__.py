"""The report as one HTML file that needs no network."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import replace
from importlib import metadata
from typing import Any, NamedTuple

import jinja2
import numpy as np
from ase.data import chemical_symbols
from plotly.offline import get_plotlyjs

from pytest_cleavage.engine import probes
from pytest_cleavage.models.spec import Provenance
from pytest_cleavage.report import overview, tables
from pytest_cleavage.report.html import changes, epochs, values
from pytest_cleavage.report.html.structures import Embedded, Shown
from pytest_cleavage.results.run import Run
from pytest_cleavage.results.verdict import Judged, Verdict
from pytest_cleavage.suites.base import Scored
from pytest_cleavage.suites.blocks import (
    LISTED,
    Block,
    Cell,
    Figure,
    Listing,
    Marked,
    PeriodicTable,
    Shaded,
    Slab,
)


class _Card(NamedTuple):
    anchor: str
    run: Run
    verdict: Verdict
    blocks: list[Block]
    #: The place of its data set on the page.
    group: int


class _Group(NamedTuple):
    run: Run  # any of them, for its data
    blocks: list[Block]
    cards: list[_Card]


def render(judged: Sequence[Judged]) -> str:
    scored = {run: _scored(run, verdict) for run, verdict in judged if verdict.metrics}
    by_data = list(tables.by_data(judged))
    places = {run: place for place, group in enumerate(by_data) for run, _ in group}
    cards = []
    for number, (run, verdict) in enumerate(overview.failed_first(judged)):
        own = run.suite.run_blocks(scored[run]) if run in scored else []
        blocks = [*changes.blocks(run, verdict), *own]
        cards.append(_Card(f"run-{number}", run, verdict, blocks, places[run]))
    anchors = {card.run: card.anchor for card in cards}
    groups = []
    for group in by_data:
        first, models = group[0][0], [scored[run] for run, _ in group if run in scored]
        detailed = [
            _Card(f"{anchors[run]}-errors", run, verdict, blocks, places[run])
            for run, verdict in overview.failed_first(group)
            if run in scored and (blocks := list(run.suite.error_blocks(scored[run])))
        ]
        across: list[Block] = []
        if models and (detailed or len(group) > 1):
            across = [_ranking(group), *epochs.figures(group)]
            across += first.suite.comparison_blocks(models, tables.published_for(first))
        groups.append(_Group(first, across, _on_one_scale(detailed)))
    environment = jinja2.Environment(
        loader=jinja2.PackageLoader(__name__, "page"),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.policies["json.dumps_kwargs"] = {"separators": (",", ":"), "allow_nan": False}
    for kind in (Figure, PeriodicTable, Slab, Shaded):
        environment.tests[kind.__name__] = lambda value, kind=kind: isinstance(value, kind)
    embedded = Embedded([_shown(place, group, cards) for place, group in enumerate(groups)])
    environment.globals |= {"embedded": embedded, "about": _about, "listed": LISTED}
    environment.globals |= {"heading": tables.heading, "word": tables.word, "elements": _ELEMENTS}
    return environment.get_template("report.html").render(
        overall=overview.overall(judged),
        cards=cards,
        leading={card.run.suite_name: card.anchor for card in reversed(cards)}.values(),
        groups=groups,
        faults=overview.hubbard_faults(judged),
        values=[
            values.of(group) | {"absent": embedded.absent.get(place)}
            for place, group in enumerate(by_data)
        ],
        glossary={word: text for run, _ in judged for word, text in run.suite.glossary.items()},
        version=metadata.version("pytest-cleavage"),
        plotly=get_plotlyjs(),
    )


def _shown(place: int, group: _Group, cards: Sequence[_Card]) -> list[Shown]:
    details = {card.run: card.blocks for card in group.cards}
    return [
        Shown(run, bool(verdict.failures), [*blocks, *details.get(run, ()), *group.blocks])
        for _, run, verdict, blocks, where in cards
        if where == place
    ]


def _on_one_scale(cards: list[_Card]) -> list[_Card]:
    alike = defaultdict[str, list[Any]](list)
    for block in (block for card in cards for block in card.blocks):
        alike[block.title].append(block)

    def scaled(block: Block) -> Block:
        if isinstance(block, PeriodicTable):
            return replace(block, reach=max(each.reach for each in alike[block.title]))
        if isinstance(block, Figure) and block.span:
            ends = [end for each in alike[block.title] for end in each.span]
            x_axis = block.layout["xaxis"] | {"range": [1.05 * min(ends), 1.05 * max(ends)]}
            return replace(block, layout=block.layout | {"xaxis": x_axis})
        return block

    return [card._replace(blocks=list(map(scaled, card.blocks))) for card in cards]


def _place(number: int) -> tuple[int, int]:
    """An element's row and column, from 1. La to Lu and Ac to Lr are the two last rows."""
    ends = (0, 2, 10, 18, 36, 54, 86, 118)
    row = next(row for row, end in enumerate(ends) if number <= end)
    column = number - ends[row - 1]
    if row >= 6 and 3 <= column <= 17:
        return row + 2, column
    return row, column if column <= 2 and number != 2 else 18 - (ends[row] - number)


_ELEMENTS = [(chemical_symbols[number], *_place(number)) for number in range(1, 104)]


def _scored(run: Run, verdict: Verdict) -> Scored:
    table, new = run.scored
    old = table.values(verdict.baseline_predictions)
    comparable = old if np.isfinite(old).all() else None
    milliseconds, path = tables.milliseconds(run), run.measured.path
    failed = {each.subject for each in verdict.failures if each.subject}
    return Scored(run.model, table, new, comparable, verdict.metrics, milliseconds, path, failed)


def _ranking(group: Sequence[Judged]) -> Listing:
    table, first = overview.standings(group, with_published=True), group[0][0]
    rows: list[list[Cell]] = [
        [Marked(name, "name"), Marked(word, word.lower()), *rest]
        for name, word, *rest in table.rows
    ]
    caption = f"Sorted by {tables.ranked_by(first)}, best first, whatever the gate judged by."
    if any(len(run.scored[0]) < len(run.table) for run, _ in group):
        caption += f" All are scored on the {first.suite.noun}s that they share."
    if worse := tables.where_first_is_worse(group):
        caption += f" {worse}."
    caption += " Time is the mean for one structure."
    if first.suite.trivial_models(first.scored[0]):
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
        "data version": run.table.version,
        "data digest": run.table.digest,
        **provenance.facts(),
        "packages": ", ".join(f"{name} {version}" for name, version in packages.items()),
        "path": measured.path,
        "shortcuts": ", ".join(measured.shortcuts),
        "devices": ", ".join(measured.devices),
        "threads": ", ".join(map(str, measured.threads)),
        "probes": ", ".join(
            f"{name} {'holds' if probes.holds(deviation) else 'fails'}"
            for name, deviation in measured.probes.items()
        ),
    }
    return ((name, str(value)) for name, value in facts.items() if value)
