"""AlphaNet."""

from __future__ import annotations

import hashlib
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import Any

import alphanet
import torch
from alphanet.config import All_Config
from alphanet.infer.calc import AlphaNetCalculator
from alphanet.models.graph import process_positions_and_edges
from ase import Atoms

from pytest_cleavage.core.errors import CleavageError, some
from pytest_cleavage.models.spec import BATCH, ENERGY_ONLY, ModelSpec
from pytest_cleavage.models.torch_adapter import TorchAdapter, download_folder, switched_off


class AlphaNetAdapter(TorchAdapter):
    # Its frames come from wrapped positions, so the energy changes with the choice of cell.
    shortcuts = frozenset({ENERGY_ONLY, BATCH})

    def __init__(self, calculator: Any) -> None:
        super().__init__(calculator)
        self.module = calculator.model
        self.cutoff = float(self.module.cutoff)

    @classmethod
    def load(cls, spec: ModelSpec, device: str) -> Any:
        options = dict(spec.options)
        if "config" not in options:
            raise CleavageError("AlphaNet needs `options.config`, its JSON configuration file.")
        config = Path(alphanet.__file__).parent / "pretrained" / options.pop("config")
        path = spec.checkpoint or ""
        if "://" in path:
            path = _download(path)
        precision = "64" if spec.dtype == "float64" else "32"
        calculator = AlphaNetCalculator(
            path, All_Config.from_json(config).model, device, precision, **options
        )
        # The makers' loader leaves any weight that the file lacks at its random start.
        saved = torch.load(path, map_location="cpu")
        if missing := [
            name for name, _ in calculator.model.named_parameters() if name not in saved
        ]:
            raise CleavageError(f"{path} does not fit {config}: it lacks {some(missing, 3)}.")
        return calculator

    def forward(self, structures: Sequence[Atoms]) -> Iterable[float]:
        network = self.module.model
        with switched_off([network], "compute_forces", "compute_stress"), torch.no_grad():
            graphs = [self._graph(atoms) for atoms in structures]
            sizes = torch.cat([graph.natoms for graph in graphs])
            starts = sizes.cumsum(0) - sizes
            batch = graphs[0]._replace(
                natoms=sizes,
                batch=torch.repeat_interleave(sizes),
                edge_index=torch.cat(
                    [g.edge_index + start for g, start in zip(graphs, starts, strict=True)], dim=1
                ),
                **{
                    field: torch.cat([getattr(graph, field) for graph in graphs])
                    for field in ("pos", "z", "edge_attr", "edge_vec", "cell", "cell_offsets")
                },
            )
            return network(batch, "infer")[0].flatten().tolist()

    def _graph(self, atoms: Atoms) -> Any:
        # One at a time, so that a tie at the cap is broken as the calculator breaks it.
        device, dtype = self.calculator.device, self.calculator.precision
        numbers = torch.tensor(atoms.numbers, device=device)
        return process_positions_and_edges(
            pos=torch.tensor(atoms.get_positions(wrap=True), dtype=dtype, device=device),
            z=numbers,
            natoms=torch.tensor([len(atoms)], device=device),
            batch=torch.zeros_like(numbers),
            cell=torch.tensor(atoms.cell.array, dtype=dtype, device=device),
            use_pbc=True,
            cutoff=self.cutoff,
            dtype=dtype,
        )

    def atomic_numbers(self) -> Iterable[int]:
        return range(1, self.module.model.z_emb.num_embeddings)


def _download(url: str) -> str:
    path = download_folder() / f"alphanet-{hashlib.sha256(url.encode()).hexdigest()[:12]}.ckpt"
    if not path.exists():
        unchecked = path.with_suffix(".part")
        torch.hub.download_url_to_file(url, str(unchecked), progress=False)
        torch.load(unchecked, map_location="cpu")  # A server may answer with a page instead.
        unchecked.replace(path)
    return str(path)
