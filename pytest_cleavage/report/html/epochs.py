"""The metrics of one model's checkpoints, along their training."""

import re
from collections.abc import Iterator, Sequence

from pytest_cleavage.results.verdict import Judged
from pytest_cleavage.suites.blocks import BLUE, GREY, Figure, Json, axis, label, numbers

_NAMED = re.compile(r"(epoch|step)[-_= ]?([0-9]{1,12})", re.IGNORECASE)


def figures(group: Sequence[Judged]) -> Iterator[Figure]:
    """One for each gated metric, if the runs are numbered checkpoints of one model."""
    scored = [(run, verdict) for run, verdict in group if verdict.metrics]
    if len(scored) < 2 or len({run.baseline_name for run, _ in scored}) > 1:
        return
    unit, counts = _counts([run.model for run, _ in scored])
    points = sorted(
        (pair for pair in zip(counts, scored, strict=True) if pair[0] is not None),
        key=lambda pair: pair[0] or 0,
    )
    if len({count for count, _ in points}) < 2:
        return
    first, its_verdict = scored[0]
    types = first.metric_types
    gated = [name for name, metric in types.items() if metric.tolerance is not None]
    for name in (gated or list(types))[:4]:
        metric, values = types[name], [verdict.metrics.get(name) for _, (_, verdict) in points]
        if set(values) == {None}:
            continue
        line = {
            "x": [count for count, _ in points],
            "y": numbers(values, 4),
            "text": [label(run.model) for _, (run, _) in points],
            "mode": "lines+markers",
            "line": {"color": BLUE},
            "hovertemplate": "%{text}: %{y}<extra></extra>",
        }
        layout: Json = {"xaxis": axis(unit), "yaxis": axis(metric.unit)}
        caption = ""
        if (old := its_verdict.baseline_metrics.get(name)) is not None:
            across = {"type": "line", "xref": "paper", "x0": 0, "x1": 1, "y0": old, "y1": old}
            layout["shapes"] = [across | {"line": {"color": GREY, "dash": "dash"}}]
            caption = "The dashed line is the baseline."
        yield Figure(f"{metric.label} by {unit}", caption, [line], layout, 260, width=3)


def _counts(labels: Sequence[str]) -> tuple[str, list[int | None]]:
    """The number after "epoch" or "step" in each label or, with none, its last number."""
    named = [_NAMED.search(text) for text in labels]
    if unit := next((found[1].lower() for found in named if found), None):
        return unit, [int(found[2]) if found else None for found in named]
    last = [re.findall("[0-9]{1,12}", text)[-1:] for text in labels]
    return "checkpoint", [int(found[0]) if found else None for found in last]
