"""Put the parts of a run together, if they are all there and all belong."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from pytest_cleavage import results
from pytest_cleavage.core.errors import CleavageError, some
from pytest_cleavage.results.run import Measured, Run


def merge(paths: Sequence[Path]) -> tuple[results.Results, list[Run]]:
    """The first part's results, for their settings, and the whole runs."""
    saved = [(path, results.read(path)) for path in paths]
    first_path, first = saved[0]
    parts: dict[tuple[str, str, str], list[tuple[Path, Run]]] = defaultdict(list)
    for path, piece in saved:
        if piece.rules != first.rules:
            raise CleavageError(f"{first_path} and {path} differ in the gate's settings.")
        for run, verdict in piece.runs:
            if not run.part:
                raise CleavageError(f"{path} is a whole run, not one made with --cleavage-part.")
            if verdict.problems:
                raise CleavageError(f"{path} did not finish: {verdict.problems[0]}")
            parts[run.suite_name, run.table.name, run.model].append((path, run))
    models = sorted({model for *_, model in parts})
    return first, [_join(pieces, models) for pieces in parts.values()]


def _join(pieces: Sequence[tuple[Path, Run]], models: Sequence[str]) -> Run:
    first_path, first = pieces[0]
    assert first.part
    whole = replace(first, part=None, measured=Measured())
    seen: dict[int, Path] = {}
    for path, run in pieces:
        assert run.part
        differences = first.measured.incompatibilities(run.measured)
        if not run.table.is_same_data(first.table.digest, first.table.terms_digest):
            differences = ["data"]
        if (run.sample, run.part[1]) != (first.sample, first.part[1]):
            differences.append("settings (the sample or the number of parts)")
        if differences:
            raise CleavageError(f"{first_path} and {path} differ in {', '.join(differences)}.")
        if run.part[0] in seen:
            raise CleavageError(
                f"{seen[run.part[0]]} and {path} overlap: both are part {run.part[0]}."
            )
        seen[run.part[0]] = path
        whole.measured.absorb(run.measured)
    total = first.part[1]
    if gaps := [f"{number}/{total}" for number in range(1, total + 1) if number not in seen]:
        mixed = f" The files mix the models {some(models)}." if len(models) > 1 else ""
        raise CleavageError(f"{first.title} is missing part {some(gaps, 20)}.{mixed}")
    return whole
