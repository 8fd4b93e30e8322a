"""Say what a file is, after a family's loader has failed on it. Nothing in it is unpickled."""

from __future__ import annotations

import re
import zipfile
from pathlib import Path

#: Only so much of a pickle is looked at. Tensors are kept apart from it.
_MOST_BYTES = 20_000_000
#: What each family's own files hold.
_FAMILIES = {
    "mace": rb"mace\.modules|products\.0\.symmetric_contractions.*lr_scheduler",
    "sevennet": rb"model_state_dict.*_number_of_species|_number_of_species.*model_state_dict",
    "chgnet": rb"atom_conv_layers.*model_args",
    "nequip": rb"nequip\.(model|train)",
    "deepmd": rb"_extra_state.*model_params",
    "pet": rb"architecture_name",
}
_LIGHTNING, _SCRIPT = "a Lightning checkpoint", "a TorchScript export"
_BARE = "a bare state_dict, which has weights and no architecture"
#: The families for which such a file is of the right kind, and so failed for another reason.
_TAKEN_BY = {_LIGHTNING: ["nequip"], _SCRIPT: ["pet", "deepmd"], _BARE: ["orb", "alphanet"]}
#: A dictionary whose first value is a tensor, with no other dictionary opened before it.
_TENSORS_BY_NAME = (
    rb"\x80.(ccollections\nOrderedDict\nq.\)R|\})q.\(?X.{4}[\w.]+q.ctorch\._utils\n_rebuild_"
)


def describe(path: Path, family: str) -> str | None:
    """What the file is, if it is of a kind that is not the family's."""
    if path.suffix.startswith((".index", ".data-0000")) or any(path.glob("checkpoint*.index")):
        return "from TensorFlow's checkpoints, which have weights and no architecture"
    if not path.is_file():
        return None
    with path.open("rb") as file:
        start = file.read(200).lstrip().lower()
    if not start:
        return "an empty file"
    if start.startswith(b"version https://git-lfs"):
        return "a Git LFS pointer (run `git lfs pull`)"
    if start.startswith((b"<!doctype html", b"<html")):
        return "a web page"
    if not zipfile.is_zipfile(path):
        return "an archive that is cut short" if start.startswith(b"pk\x03\x04") else None
    with zipfile.ZipFile(path) as archive:
        names = archive.namelist()
        first = next((name for name in names if re.fullmatch(r"[^/]+/data\.pkl", name)), None)
        pickled = archive.open(first).read(_MOST_BYTES) if first else b""
    if re.search(rb"lammps_\w*mace\nLAMMPS_", pickled):
        return "an export for LAMMPS"
    owner = next((name for name, mark in _FAMILIES.items() if re.search(mark, pickled, re.S)), None)
    if owner:
        return None if owner == family else f"a file of the {owner} family"
    kind = None
    if b"pytorch-lightning_version" in pickled:
        kind = _LIGHTNING
    elif any(name.endswith("/constants.pkl") for name in names):
        kind = _SCRIPT
    elif re.match(_TENSORS_BY_NAME, pickled, re.S):
        kind = _BARE
    return None if kind is None or family in _TAKEN_BY[kind] else kind
