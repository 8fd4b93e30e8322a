"""GPAW's Davidson step in single precision, by matrix products that suit narrow cells."""

from typing import NamedTuple

import numpy as np
import scipy.linalg
from scipy.fft import fft2
from scipy.linalg.blas import cgemm
from scipy.sparse import coo_array

#: exp(ix) is the sum over these signs of weight × cas(sign × x), where cas is cos + sin.
TO_CAS = {1: (1 + 1j) / 2, -1: (1 - 1j) / 2}


class LocalPotential:
    """In each plane of the grid, the potential is a small real matrix between in-plane waves."""

    def __init__(self, shape, waves):
        nx, ny, nz = shape
        x, y, z = np.unravel_index(waves.indices(shape), shape)
        in_plane, columns = np.unique(
            [s * x % nx * ny + s * y % ny for s in TO_CAS], return_inverse=True
        )
        along, rows = np.unique([s * z % nz for s in TO_CAS], return_inverse=True)
        places = (rows[:, None] * len(in_plane) + columns).ravel()
        weights = np.outer(*[list(TO_CAS.values())] * 2).repeat(len(z)).astype(np.complex64)
        size = len(along) * len(in_plane), len(z)
        self.to_cas = coo_array((weights, (places, np.tile(range(len(z)), 4))), size).tocsr()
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
    return cgemm(1, b.T, a.T, trans_b=2).T


def squares(waves):
    return waves.real**2 + waves.imag**2


def iterate(self, wfs, Ht, potential, dS_aii, weight_n):  # noqa: N803
    stored, scale = wfs.psit_nX, wfs.psit_nX.dv**0.5
    bands, values = len(stored.data), potential.vt_sR.data[wfs.spin]
    if not hasattr(wfs, "kept"):
        wfs.kept = LocalPotential(values.shape, stored.desc), _projectors(wfs, scale)
    local, projectors = wfs.kept[0].operator(values), wfs.kept[1]
    kinetic = stored.desc.ekin_G.astype(np.float32)[:, None]
    atomic_h = scipy.linalg.block_diag(*[h[wfs.spin] for h in potential.dH_asii.values()])
    atomic_s = scipy.linalg.block_diag(*dS_aii.values())

    def states(waves):
        return States(waves, local(waves) + kinetic * waves, overlaps(projectors, waves))

    def matrices(a, b):
        left = a.projections.conj().T
        return (
            overlaps(a.waves, b.times_hamiltonian) + left @ atomic_h @ b.projections,
            overlaps(a.waves, b.waves) + left @ atomic_s @ b.projections,
        )

    now = states(np.ascontiguousarray(scale * stored.data.T, np.complex64))
    levels, rotation = scipy.linalg.eigh(*matrices(now, now))
    now = States(*(part @ rotation.astype(np.complex64) for part in now))
    for _ in range(self.niter):
        atomic = atomic_h @ now.projections - atomic_s @ now.projections * levels
        residuals = projectors @ atomic.astype(np.complex64)
        residuals += now.times_hamiltonian
        residuals -= now.waves * levels.astype(np.float32)
        errors = squares(residuals).sum(axis=0)
        x = kinetic * (2 / 3 / (kinetic.T @ squares(now.waves)))
        new = states(residuals / np.sqrt((1 + x * x) * errors))
        both = np.zeros((2, 2 * bands, 2 * bands), complex)
        both[:, :bands, :bands] = np.diag(levels), np.eye(bands)
        both[:, bands:, :bands], both[:, bands:, bands:] = matrices(new, now), matrices(new, new)
        levels, rotation = scipy.linalg.eigh(*both)
        levels, rotation = levels[:bands], rotation[:, :bands].astype(np.complex64)
        now = States(
            *(a @ rotation[:bands] + b @ rotation[bands:] for a, b in zip(now, new, strict=True))
        )
    stored.data[:], wfs.P_ani.data[:], wfs.eig_n = now.waves.T / scale, now.projections.T, levels
    return np.inf if weight_n is None else weight_n @ errors


def _projectors(wfs, scale):
    count = wfs.P_ani.data.shape[1]
    found, each = wfs.psit_nX.desc.zeros(count), wfs.pt_aiX.empty(count)
    each.data[:] = np.eye(count)
    wfs.pt_aiX.add_to(found, each)
    return np.ascontiguousarray(scale * found.data.T, np.complex64)
