"""The cache of converted sets, and the digests."""

import importlib
import sys
from dataclasses import replace

import numpy as np
import pytest
import samples

from pytest_cleavage.data import store
from pytest_cleavage.data.dataset import Contents, Row, Term

READER = """
import samples
from pytest_cleavage.data.dataset import Contents, Row, Term

def read():
    return Contents([Row("a", "a", [Term(samples.open_set().stored[0], 1)], {reference})])
"""


def test_a_change_to_a_reader_converts_again(tmp_path, monkeypatch):
    monkeypatch.syspath_prepend(tmp_path)
    for reference in (1, 22):
        (tmp_path / "a_reader.py").write_text(READER.format(reference=reference))
        sys.modules.pop("a_reader", None)
        store._code_digest.cache_clear()  # As in a new process.
        dataset = store.convert_once("mine", "same key", importlib.import_module("a_reader").read)
        assert dataset.table["reference"].tolist() == [reference]


def test_a_change_to_the_conversion_changes_the_key(tmp_path, monkeypatch):
    (tmp_path / "core").mkdir()
    monkeypatch.setattr(store, "_PACKAGE", tmp_path)
    digests = set()
    for tolerance in ("1e-4", "1e-3"):
        (tmp_path / "core/reduce.py").write_text(f"TOLERANCE = {tolerance}")
        digests.add(store._code_digest.__wrapped__("no module"))
    assert len(digests) == 2


@pytest.mark.parametrize(("weight", "same"), [(31.25 + 1e-9, True), (31.3, False), (-31.25, False)])
def test_other_weights_of_the_terms_are_other_data(weight, same):
    def table(weight):
        rows = [Row("a", "a", [Term(samples.open_set().stored[0], weight)], 1.0)]
        return store.convert_once("weights", weight, lambda: Contents(rows)).table

    first, second = table(31.25), table(weight)
    assert first.is_same_data(second.digest, second.terms_digest) == same
    assert replace(first, terms_digest=None).is_same_data(second.digest, second.terms_digest)


def test_a_cache_that_cannot_be_made_gives_the_same_set(tmp_path, monkeypatch):
    cached = samples.open_set()
    (tmp_path / "file").touch()
    monkeypatch.setenv("PYTEST_CLEAVAGE_CACHE", str(tmp_path / "file/cache"))
    found = samples.open_set()
    assert (found.folder, found.table.digest) == (None, cached.table.digest)
    assert np.array_equal(found.reduced.positions, cached.reduced.positions)
    assert samples.open_set() is found
