"""Two changes to GPAW 26.7 that save time on these narrow cells.

Only `compute.py` uses them; `build` does not.
"""

import functools
import types

import numpy as np
from gpaw.core import matrix, pwacf
from gpaw.new.pw.hamiltonian import PWHamiltonian
from gpaw.utilities import blas
from scipy.fft import fft2
from scipy.linalg.blas import cgemm

#: Numbers in a matrix, from which single precision saves more than the conversion costs.
LARGE = 20_000
by_fft = PWHamiltonian.apply_local_potential


class LocalPotential:
    """In each plane of the grid, the potential is a small matrix between the in-plane waves."""

    def __init__(self, potential, waves):
        nx, ny, nz = potential.shape
        in_plane, along = np.divmod(waves.indices(potential.shape), nz)
        in_plane, self.column = np.unique(in_plane, return_inverse=True)
        along, self.row = np.unique(along, return_inverse=True)
        self.to_planes = np.exp(2j * np.pi / nz * np.outer(range(nz), along)).astype(np.complex64)
        self.to_waves = self.to_planes.conj().T / nz
        x, y = np.divmod(in_plane, ny)
        differences = np.subtract.outer(x, x) % nx * ny + np.subtract.outer(y, y) % ny
        planes = fft2(potential.transpose(2, 0, 1), norm="forward").astype(np.complex64)
        self.matrices = planes.reshape(nz, -1).take(differences, axis=1)

    def times(self, states):
        rows, columns = self.to_planes.shape[1], self.matrices.shape[1]
        box = np.zeros((rows, columns, len(states)), np.complex64)
        box[self.row, self.column] = states.T
        planes = (self.to_planes @ box.reshape(rows, -1)).reshape(-1, *box.shape[1:])
        planes = (self.matrices @ planes).reshape(len(planes), -1)
        return (self.to_waves @ planes).reshape(box.shape)[self.row, self.column].T


@functools.lru_cache(maxsize=1)
def local_potential(values, shape, waves, k_point):
    return LocalPotential(np.frombuffer(values).reshape(shape), waves)


def apply_local_potential(self, potential, states, out):
    waves, values = states.desc, potential.data
    if waves.dtype != complex:
        by_fft(self, potential, states, out)
        return
    local = local_potential(values.tobytes(), values.shape, waves, tuple(waves.kpt_c))
    out.data[:] = waves.ekin_G * states.data + local.times(states.data)


def multiply(alpha, a, op_a, b, op_b, beta, c):
    """BLAS's c = alpha op(a) op(b) + beta c."""
    if c.dtype != complex or max(a.size, b.size) < LARGE:
        blas.mmm(alpha, a, op_a, b, op_b, beta, c)
        return
    a, b = a.astype(np.complex64), b.astype(np.complex64)
    product = cgemm(alpha, b.T, a.T, trans_a="NTC".index(op_b), trans_b="NTC".index(op_a)).T
    c[:] = product + beta * c if beta else product


def install():
    PWHamiltonian.apply_local_potential = apply_local_potential
    matrix.blas = types.SimpleNamespace(**vars(blas) | {"mmm": multiply})
    pwacf.mmm = multiply
