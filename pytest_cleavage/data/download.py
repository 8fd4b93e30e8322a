"""Files that are downloaded once into the cache, and checked before they are kept."""

import sys
from dataclasses import dataclass
from pathlib import Path

from pytest_cleavage import files
from pytest_cleavage.errors import CleavageError


@dataclass(frozen=True)
class Remote:
    filename: str
    url: str
    sha256: str
    notice: str  # the licence and citation, shown on download


PAPER = Remote(
    "cleavage_energy_benchmark_DFT_uMLIPs.json",
    "https://zenodo.org/records/16970768/files/cleavage_energy_benchmark_DFT_uMLIPs.json?download=1",
    "bd9e73b677efa3be6053ca5f1b8c5c50bcec185572cd4fe399616437ec3337e0",
    "Cleavage energies by Mehdizadeh and Schindler. Please cite arXiv:2508.21663 and Schindler\n"
    "et al., Adv. Funct. Mater. 34, 2401764. The parent database's licence is reported to be\n"
    "CC BY-NC 4.0, which rules out commercial use: see https://zenodo.org/records/16970768.",
)
ADSORPTION = Remote(
    "elemental_slab_oxygen_adsorption_pbe.zip",
    "https://raw.githubusercontent.com/joehart2001/mlipx/ce31c85f760b2e991be5823a0d308b3921bf126d"
    "/benchmark_data/elemental_slab_oxygen_adsorption_pbe.zip",
    "cde2314cb1fc607cab520329ee1ac620a465d84637a31a5a5caef57d44716326",
    "PBE adsorption energies by Warford, Thiemann and Csányi, from an MIT-licensed repository.\n"
    "Please cite arXiv:2601.21056 and, for the slabs, Tran et al., Sci. Data 3, 160080.",
)


def fetch(remote: Remote) -> Path:
    import pooch

    path = files.cache_dir("downloads") / remote.filename
    pooch.get_logger().setLevel("WARNING")
    with files.lock(remote.filename):
        present = path.exists()
        if present and pooch.file_hash(str(path)) == remote.sha256:
            return path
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
