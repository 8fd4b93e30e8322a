"""The structures of a finished run. Results hold none, so the data is opened again."""

from pytest_cleavage.core import files
from pytest_cleavage.core.errors import CleavageError
from pytest_cleavage.data import store
from pytest_cleavage.data.dataset import Dataset
from pytest_cleavage.results.run import Run


def data_of(run: Run) -> Dataset | str:
    """The very data that the run used, or why it is not to be had. Nothing is downloaded."""
    try:
        for folder in sorted(files.cache_dir("data").glob("*")):
            if (dataset := store.reopen(folder)) and dataset.table.digest == run.table.digest:
                return dataset
        if run.source.location in run.suite.downloads.values():
            return "the data is not in the cache; run `pytest-cleavage fetch all` and report again"
        dataset = run.suite.open(run.source)
    except CleavageError:
        return f"the data set {run.table.name} can no longer be read where the run found it"
    same = dataset.table.digest == run.table.digest
    return dataset if same else f"the data set {run.table.name} has changed since the run"
