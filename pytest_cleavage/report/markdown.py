"""A summary for a pull-request comment or a job's step summary."""

import re
from collections.abc import Iterable, Iterator, Sequence

from pytest_cleavage.core.text import clipped
from pytest_cleavage.report import overview, tables
from pytest_cleavage.results.run import Run
from pytest_cleavage.results.verdict import Judged, Verdict

#: GitHub takes 65,536 characters in a comment. The rest is left for what a workflow puts around.
MOST_BYTES = 60_000
MOST_RUNS = 25
_MARKS = {"failed": "❌", "passed": "✅", "open": "⏳"}
_CUT = "_Shortened to fit a comment. The HTML report has every run._"


def render(judged: Sequence[Judged]) -> str:
    state, text = overview.overall(judged)
    runs = [_run(*pair, not place) for place, pair in enumerate(overview.failed_first(judged))]
    rankings = [_ranking(group) for group in tables.by_data(judged) if len(group) > 1]
    # The first failure, then the rankings: neither may be crowded out by fifty checkpoints.
    blocks = _fitting([*runs[:1], *rankings, *runs[1:MOST_RUNS]])
    cut = [_CUT] if len(blocks) < len(rankings) + len(runs) else []
    return "\n\n".join([f"## {_MARKS[state]} pytest-cleavage: {text}", *blocks, *cut]) + "\n"


def _fitting(blocks: Iterable[str]) -> list[str]:
    kept, size = [], 200
    for block in blocks:
        size += len(block.encode()) + 2
        if size > MOST_BYTES:
            break
        kept.append(block)
    return kept


def _ranking(group: Sequence[Judged]) -> str:
    table = overview.standings(group)
    del table.rows[MOST_RUNS : len(group)]
    for row in table.rows:
        row[0] = _code(row[0]).replace("|", "\\|")
    more = len(group) - MOST_RUNS
    rest = f"\n\n{more:,} more runs rank lower." if more > 0 else ""
    by = f"{_heading(group[0][0])}, by {tables.ranked_by(group[0][0])}"
    return f"### Ranking\n\n{by}\n\n{_table(table)}{rest}"


def _run(run: Run, verdict: Verdict, leading: bool) -> str:
    against = f", baseline {_code(verdict.baseline)}" if verdict.baseline else ""
    parts = [f"### {tables.word(run, verdict)} {_code(run.model)}", _heading(run) + against]
    if verdict.problems:
        parts.append(_verbatim([*filter(None, [verdict.blame.cause]), *verdict.problems]))
    if verdict.metrics:
        metrics = _table(tables.changes(run, verdict))
        parts.append(metrics if leading else _folded("Metrics", metrics))
    if verdict.details:
        parts.append(_folded("Details", _verbatim(verdict.details)))
    if notes := [*verdict.notes, *run.table.notes]:
        parts.append("\n".join(f"- {_code(note, 300)}" for note in notes[:10]))
    return "\n\n".join(parts)


def _heading(run: Run) -> str:
    return f"{run.suite_name} on {_code(run.table.name)}: {tables.size(run)}"


def _folded(title: str, body: str) -> str:
    return f"<details><summary>{title}</summary>\n\n{body}\n\n</details>"


def _table(table: tables.TextTable) -> str:
    headings = [
        f"{heading} ({unit})" if unit else heading
        for heading, unit in zip(table.headings, table.units, strict=True)
    ]
    rule = [":--", *["--:"] * (len(headings) - 1)]
    return "\n".join(f"| {' | '.join(row)} |" for row in [headings, rule, *table.rows])


def _code(text: str, most: int = 160) -> str:
    """Only in code does GitHub leave @names, #numbers, :emoji:, $maths$ and addresses alone."""
    text = clipped(" ".join(text.split()), most) or " "
    fence = _fence(text, 1)
    pad = " " if "`" in text else ""
    return f"{fence}{pad}{text}{pad}{fence}"


def _verbatim(texts: Sequence[str]) -> str:
    text = clipped("\n".join(_lines(texts)), 3_000)
    fence = _fence(text, 3)
    return f"{fence}text\n{text}\n{fence}"


def _lines(texts: Sequence[str]) -> Iterator[str]:
    return (clipped(line, 400) for text in texts for line in text.splitlines())


def _fence(text: str, least: int) -> str:
    return "`" * max([least, *(len(run) + 1 for run in re.findall("`+", text))])
