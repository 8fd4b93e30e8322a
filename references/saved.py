"""Every DFT result so far, one on each line of results.jsonl."""

import functools
import json
from pathlib import Path

PATH = Path(__file__).with_name("results.jsonl")


def read():
    """By the job's key."""
    return _parsed(PATH.stat().st_size) if PATH.exists() else {}


@functools.lru_cache(maxsize=1)
def _parsed(size):
    """The file only grows, so its size tells whether it has changed."""
    lines = PATH.read_text(encoding="utf-8").splitlines()
    return {result["key"]: result for result in map(json.loads, lines)}


def add(job, found):
    result = {"key": job.key, "name": job.name, "kpts": job.kpts, **found}
    with PATH.open("a", encoding="utf-8") as results:
        results.write(json.dumps(result, separators=(",", ":")) + "\n")
