"""Files that are downloaded once into the cache, and checked before they are kept."""

import sys
from dataclasses import dataclass
from pathlib import Path

from pytest_cleavage.core import files
from pytest_cleavage.core.errors import CleavageError


@dataclass(frozen=True)
class Remote:
    filename: str
    url: str
    sha256: str
    notice: str  # the licence and citation, shown on download


def fetch(remote: Remote) -> Path:
    import pooch

    path = files.cache_dir("downloads") / remote.filename
    pooch.get_logger().setLevel("WARNING")
    with files.lock(remote.filename):
        present = path.exists()
        if present and pooch.file_hash(str(path)) == remote.sha256:
            return path
        files.writable_cache_dir("downloads")
        print(f"Downloading {remote.url}\n{remote.notice}", file=sys.stderr)
        try:
            pooch.retrieve(remote.url, remote.sha256, path.name, path.parent, progressbar=True)
        except (OSError, ValueError) as error:
            cause = "what came has the wrong SHA-256" if type(error) is ValueError else error
            stale = " The file there now has another checksum." if present else ""
            raise CleavageError(
                f"Could not download {remote.url} ({cause}).\n"
                f"Get it by hand and put it at {path}.{stale}\nIts SHA-256 is {remote.sha256}."
            ) from error
    return path
