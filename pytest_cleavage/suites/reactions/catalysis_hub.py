"""A Catalysis-Hub database: one of ASE's, with the tables `reaction` and `reaction_system`."""

import json
import shutil
import sqlite3
import tempfile
from collections import defaultdict
from collections.abc import Iterator
from contextlib import closing, contextmanager
from pathlib import Path
from typing import Any, NamedTuple

import ase.db

from pytest_cleavage.core.errors import CleavageError, some
from pytest_cleavage.data import inputs, loose
from pytest_cleavage.data.bounded import bounded
from pytest_cleavage.data.loose import Frame
from pytest_cleavage.suites.reactions.reaction import Reaction, atoms_in, imbalance

#: In eV. A stated energy that is further from its structures' is named.
_SAME_ENERGY = 0.01


class Database(NamedTuple):
    reactions: list[Reaction]
    names: dict[Frame, str]
    notes: list[str]


def read(path: Path) -> Database | None:
    """None for a database with no reactions."""
    try:
        with _unpacked(path) as copy, closing(sqlite3.connect(copy)) as tables:
            tables.row_factory = sqlite3.Row
            if not tables.execute("select 1 from sqlite_master where name = 'reaction'").fetchone():
                return None
            frames = {
                row.unique_id: loose.from_ase(f"{path}, structure {row.id}", row.toatoms())
                for row in ase.db.connect(copy).select()
            }
            species: dict[int, dict[str, Frame]] = defaultdict(dict)
            for link in tables.execute("select * from reaction_system"):
                if link["ase_id"] in frames:
                    species[link["id"]][link["name"]] = frames[link["ase_id"]]
            return _database(list(tables.execute("select * from reaction")), species)
    except (sqlite3.Error, ValueError, LookupError, TypeError, AttributeError) as error:
        raise CleavageError(f"Cannot read {path} as a database: {error}.") from error


@contextmanager
def _unpacked(path: Path) -> Iterator[Path]:
    """A copy, which also keeps SQLite from writing beside the user's file."""
    with tempfile.TemporaryDirectory() as folder:
        copy, opener = Path(folder, "copy.db"), inputs.OPENERS.get(path.suffix.lower(), open)
        with inputs.reading(str(path)), opener(path, "rb") as packed, copy.open("wb") as out:
            shutil.copyfileobj(bounded(str(path), packed, False, inputs.MOST_BYTES), out)
        yield copy


def _database(rows: list[Any], species: dict[int, dict[str, Frame]]) -> Database:
    reactions, said = [], defaultdict[str, list[str]](list)
    for row in rows:
        sides = [json.loads(row[side]) for side in ("reactants", "products")]
        surface = f"{row['surface_composition']}({row['facet']})"
        equation = " -> ".join(" + ".join(map(_term, side.items())) for side in sides)
        name, own = f"{row['id']}: {equation} on {surface}", species[row["id"]]
        if not all(each in own for side in sides for each in side):
            said["are left out, as they have no structures"].append(name)
            continue
        amounts: dict[Frame, float] = defaultdict(float)
        for sign, side in zip((-1, 1), sides, strict=True):
            for each, amount in side.items():
                amounts[own[each]] += sign * amount
        if "star" in own and (excess := imbalance(amounts)):  # Bare slabs may go unsaid.
            symbol, count = atoms_in(own["star"]).most_common(1)[0]
            amounts[own["star"]] -= round(excess.get(symbol, 0) / count)
        if imbalance(amounts):
            said["are refused, as they do not balance"].append(name)
            continue
        energies = [frame.energy for frame in amounts]
        energy = stated = row["reaction_energy"]
        if None not in energies:
            energy = sum(amount * (frame.energy or 0) for frame, amount in amounts.items())
        if stated is not None and abs(energy - stated) > _SAME_ENERGY:
            said["are scored on their structures' energies, and not the stated ones"].append(name)
        if row["activation_energy"] is not None:
            said["have activation energies, which are not used"].append(name)
        adsorbates = [
            each.removesuffix("star")
            for side in sides[::-1]
            for each in side
            if each.endswith("star")
        ]
        labels = {
            "group": f"{equation} on {surface}",
            "adsorbate": next(filter(None, adsorbates), ""),
            "metal": row["surface_composition"] or "",
            "facet": row["facet"] or "",
            "functional": row["dft_functional"] or "",
        }
        reactions.append(Reaction(name, amounts, labels, energy=energy))
    names = {frame: name for own in species.values() for name, frame in own.items()}
    notes = [f"{len(found):,} reactions {what}: {some(found, 10)}" for what, found in said.items()]
    return Database(reactions, names, notes)


def _term(species: tuple[str, float]) -> str:
    name, amount = species
    shown = name.replace("star", "*").replace("gas", "(g)")
    return shown if amount == 1 else f"{amount:g} {shown}"
