"""GPAW's Davidson step in single precision, by matrix products that suit narrow cells."""

from typing import NamedTuple

import numpy as np
import scipy.linalg
import spglib
from scipy.fft import fft2
from scipy.linalg.blas import cgemm
from scipy.sparse import coo_array, diags_array, eye_array

#: exp(ix) is the sum over these signs of weight × cas(sign × x), where cas is cos + sin.
TO_CAS = {1: (1 + 1j) / 2, -1: (1 - 1j) / 2}
#: With fewer, as in a bulk, real numbers save less than it costs to find their basis.
MANY_WAVES = 2000


class LocalPotential:
    """In each plane of the grid, the potential is a small real matrix between in-plane waves."""

    def __init__(self, shape, waves, basis):
        nx, ny, nz = shape
        x, y, z = np.unravel_index(waves.indices(shape), shape)
        in_plane, columns = np.unique(
            [s * x % nx * ny + s * y % ny for s in TO_CAS], return_inverse=True
        )
        along, rows = np.unique([s * z % nz for s in TO_CAS], return_inverse=True)
        places = (rows[:, None] * len(in_plane) + columns).ravel()
        weights = np.outer(*[list(TO_CAS.values())] * 2).repeat(len(z))
        size = len(along) * len(in_plane), len(z)
        to_cas = coo_array((weights, (places, np.tile(range(len(z)), 4))), size)
        self.to_cas = (to_cas @ basis).tocsr().astype(np.complex64)
        self.from_cas = self.to_cas.conj().T.tocsr()
        angles = 2 * np.pi / nz * np.outer(range(nz), along)
        self.to_planes = ((np.cos(angles) + np.sin(angles)) / nz**0.5).astype(np.float32)
        x, y = np.divmod(in_plane, ny)
        self.differences = (x[:, None] - x) % nx * ny + (y[:, None] - y) % ny
        self.sums = (x[:, None] + x) % nx * ny + (y[:, None] + y) % ny

    def operator(self, potential):
        nz, rows = self.to_planes.shape
        waves = fft2(potential.transpose(2, 0, 1).astype(np.float32), norm="forward")
        matrices = waves.real.reshape(nz, -1).take(self.differences, axis=1)
        matrices -= waves.imag.reshape(nz, -1).take(self.sums, axis=1)

        def times(states):
            if np.isrealobj(states):  # Two go as one complex state.
                count = states.shape[1]
                pairs = np.pad(states, [(0, 0), (0, count % 2)]).view(np.complex64)
                return times(pairs).view(np.float32)[:, :count]
            planes = self.to_planes @ (self.to_cas @ states).view(np.float32).reshape(rows, -1)
            planes = matrices @ planes.reshape(nz, len(self.sums), -1)
            box = (self.to_planes.T @ planes.reshape(nz, -1)).view(np.complex64)
            return self.from_cas @ box.reshape(-1, states.shape[1])

        return times


class States(NamedTuple):
    """One in each column."""

    waves: np.ndarray
    times_hamiltonian: np.ndarray
    projections: np.ndarray


def overlaps(a, b):
    return cgemm(1, b.T, a.T, trans_b=2).T if np.iscomplexobj(a) else a.T @ b


def squares(waves):
    return (waves * waves.conj()).real


def real_basis(wfs):
    """Combinations of the waves between which the Hamiltonian is real, if there are such.

    There are if time reversal undoes what an inversion or a half turn does to every k-point.
    """
    waves, kinds = wfs.psit_nX.desc, [setup.Z for setup in wfs.setups]
    found = spglib.get_symmetry((waves.cell_cv, wfs.relpos_ac, kinds))
    for turn, shift in zip(found["rotations"], found["translations"], strict=True):
        is_half_turn = (turn == np.diag([-1, -1, 1])).all() and np.isclose(shift[2], 0)
        if (turn == -np.eye(3)).all() or (is_half_turn and waves.kpt_c[2] == 0):
            place = {tuple(wave): n for n, wave in enumerate(waves.indices_cG.T.tolist())}
            partners = [place[tuple(wave)] for wave in (-waves.indices_cG.T @ turn).tolist()]
            same = eye_array(len(place), format="csr")
            phases = np.exp(-1j * np.pi * (waves.indices_cG.T + waves.kpt_c) @ shift)
            return diags_array(phases) @ (TO_CAS[1] * same + TO_CAS[-1] * same[partners])
    return None


class KPoint:
    """What is kept between steps: the states, and the operators that do not change."""

    def __init__(self, wfs, shape):
        stored, count = wfs.psit_nX, wfs.P_ani.data.shape[1]
        projectors, each = stored.desc.zeros(count), wfs.pt_aiX.empty(count)
        each.data[:] = np.eye(count)
        wfs.pt_aiX.add_to(projectors, each)
        basis = real_basis(wfs) if stored.data.shape[1] > MANY_WAVES else None
        self.is_real = basis is not None
        self.basis = basis if self.is_real else eye_array(stored.data.shape[1])
        self.local = LocalPotential(shape, stored.desc, self.basis)
        self.waves, self.projectors = (
            np.ascontiguousarray(self.basis.conj().T @ part.data.T * stored.dv**0.5, np.complex64)
            for part in (stored, projectors)
        )
        if self.is_real:
            parts, self.projectors = self.waves.view(np.float32), self.projectors.view(np.float32)
            self.waves = parts @ np.linalg.eigh(parts.T @ parts)[1][:, len(stored.data) :]

    def atomic(self, blocks):
        """A real projector has two columns, which were its real and imaginary parts."""
        return np.kron(scipy.linalg.block_diag(*blocks), np.eye(1 + self.is_real))

    def store(self, states, wfs):
        self.waves, projections = states.waves, states.projections.T
        wfs.psit_nX.data[:] = (self.basis @ self.waves).T / wfs.psit_nX.dv**0.5
        if self.is_real:
            projections = projections[:, ::2] - 1j * projections[:, 1::2]
        wfs.P_ani.data[:] = projections


def iterate(self, wfs, Ht, potential, dS_aii, weight_n):  # noqa: N803
    values = potential.vt_sR.data[wfs.spin]
    point = wfs.kept = getattr(wfs, "kept", None) or KPoint(wfs, values.shape)
    local, projectors = point.local.operator(values), point.projectors
    bands, single = point.waves.shape[1], point.waves.dtype
    kinetic = wfs.psit_nX.desc.ekin_G.astype(np.float32)[:, None]
    atomic_h = point.atomic(h[wfs.spin] for h in potential.dH_asii.values())
    atomic_s = point.atomic(dS_aii.values())

    def states(waves):
        return States(waves, local(waves) + kinetic * waves, overlaps(projectors, waves))

    def matrices(a, b):
        left = a.projections.conj().T
        return (
            overlaps(a.waves, b.times_hamiltonian) + left @ atomic_h @ b.projections,
            overlaps(a.waves, b.waves) + left @ atomic_s @ b.projections,
        )

    now = states(point.waves)
    levels, rotation = scipy.linalg.eigh(*matrices(now, now))
    now = States(*(part @ rotation.astype(single) for part in now))
    for _ in range(self.niter):
        atomic = atomic_h @ now.projections - atomic_s @ now.projections * levels
        residuals = projectors @ atomic.astype(single)
        residuals += now.times_hamiltonian
        residuals -= now.waves * levels.astype(np.float32)
        errors = squares(residuals).sum(axis=0)
        x = kinetic * (2 / 3 / (kinetic.T @ squares(now.waves)))
        new = states(residuals / np.sqrt((1 + x * x) * errors))
        both = np.zeros((2, 2 * bands, 2 * bands), atomic.dtype)
        both[:, :bands, :bands] = np.diag(levels), np.eye(bands)
        both[:, bands:, :bands], both[:, bands:, bands:] = matrices(new, now), matrices(new, new)
        levels, rotation = scipy.linalg.eigh(*both)
        levels, rotation = levels[:bands], rotation[:, :bands].astype(single)
        now = States(
            *(a @ rotation[:bands] + b @ rotation[bands:] for a, b in zip(now, new, strict=True))
        )
    point.store(now, wfs)
    wfs.eig_n = levels
    return np.inf if weight_n is None else weight_n @ errors
