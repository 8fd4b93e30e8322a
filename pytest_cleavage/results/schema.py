"""The schema of a results file. The first release wrote the fields that have no default."""

from typing import Annotated, Literal

from msgspec import Meta, Struct

from pytest_cleavage.contract.outcome import Outcome
from pytest_cleavage.core.finding import Finding
from pytest_cleavage.data.dataset import Source
from pytest_cleavage.engine.audit import Audit
from pytest_cleavage.engine.evaluated import Relaxation
from pytest_cleavage.models.spec import Provenance
from pytest_cleavage.models.task import Trajectory
from pytest_cleavage.results.rules import Rules
from pytest_cleavage.suites.blame import Blame

FORMAT = 1

#: These become part of a baseline's path.
Name = Annotated[str, Meta(pattern=r"\A(?!\.\.?\Z)[^/]+\Z")]
Numbers = dict[str, float]
Metrics = dict[str, int | float | None]


class SavedTable(Struct, kw_only=True):
    name: Name
    digest: str
    terms_digest: str | None = None
    version: str | None = None
    columns: dict[str, list[str | bool | int | float | None]]
    notes: list[str]

    def __post_init__(self) -> None:
        needed = {"id", "group", "reference", "elements"}
        if needed - self.columns.keys() or len(set(map(len, self.columns.values()))) > 1:
            raise ValueError("a column is missing or cut short")


class SavedRun(Struct, kw_only=True):
    suite: str
    data: str
    model: str
    passed: bool
    # The verdict
    problems: list[str]
    notes: list[str]
    findings: list[Finding] | None = None
    details: list[str]
    judged: bool
    baseline: str | None
    stored: bool = False
    metrics: Metrics
    intervals: dict[str, list[float]]
    baseline_metrics: Metrics
    changes: Metrics
    change_intervals: dict[str, list[float]]
    baseline_predictions: Numbers
    blame: Blame = Blame()
    # What was asked for
    baseline_name: Name
    built_in: bool = True
    functional: str = ""
    source: Source
    table: Annotated[int, Meta(ge=0)]
    sample: int | None
    part: Annotated[list[int], Meta(min_length=2, max_length=2)] | None
    guess: str
    # What came back
    predictions: Numbers
    failures: dict[str, str]
    lacking: dict[str, list[str]]
    seconds: Numbers
    samples: list[float]
    roundings: Numbers = {}
    bulk_energies: Numbers = {}
    relaxations: dict[str, Relaxation] = {}
    trajectories: dict[str, Trajectory] = {}
    provenance: Provenance
    code_digest: str = ""
    elements: list[str] | None = None
    probes: dict[str, float | None]
    probe_energies: list[float | None]
    audit: Audit | None = None
    contract: list[Outcome] = []
    reference_forces: dict[str, list[list[float]]] = {}
    model_labelled: list[str] = []
    path: Literal["fast", "plain", ""]
    shortcuts: list[str] = []
    lost_shortcuts: list[str] = []
    why_plain: str
    why_cpu: str = ""
    devices: list[str]
    threads: list[int]
    error: str | None


class SavedResults(Struct, kw_only=True):
    format: int
    incomplete: str | None
    rootdir: str = "."
    rules: Rules
    runs: list[SavedRun]
    tables: list[SavedTable]

    def __post_init__(self) -> None:
        if any(run.table >= len(self.tables) for run in self.runs):
            raise ValueError("a run's table is missing")
