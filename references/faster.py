"""Changes to GPAW 26.7 that reach the same ground state sooner. `build` does not use them."""

import davidson
import numpy as np
from gpaw.dft import Pulay
from gpaw.mixer.pulay import PulayMixer
from gpaw.new.lcao.wave_functions import LCAOWaveFunctions
from gpaw.new.pwfd.davidson import Davidson
from scipy.fft import irfftn, rfftn
from scipy.sparse.linalg import LinearOperator, cg

MIXER = {"name": "pulay", "beta": 0.7}


class ScreenedMixer(PulayMixer):
    """Each step is screened by a local Thomas-Fermi gas, so charge does not slosh across a slab."""

    def add_compensation_charge(self, residual, atomic, density, out):
        super().add_compensation_charge(residual, atomic, density, out)
        gas = self.nt_hsX[-1][0].data[0].clip(0)
        states = np.cbrt(3 * np.pi**2 * gas) / np.pi**2 * gas / (gas + 1e-3)
        residual.data[0] += screening(out.data[0], states, self.desc)
        return out


def screening(charge, states, grid):
    """The density with which a gas of so many states at the Fermi level answers a charge."""
    shape = charge.shape
    indices = np.stack(np.meshgrid(*(np.fft.fftfreq(n, 1 / n) for n in shape), indexing="ij"), -1)
    stiffness = np.pi * ((indices @ grid.icell) ** 2).sum(-1)[..., : shape[2] // 2 + 1]
    root = np.divide(1, np.sqrt(stiffness), out=np.zeros_like(stiffness), where=stiffness > 0)

    def half_coulomb(values):
        return irfftn(root * rfftn(values.reshape(shape)), shape)

    def response(field):
        potential = half_coulomb(field)
        return -states * (potential - np.average(potential, weights=states))

    dielectric = LinearOperator(
        (charge.size,) * 2, lambda f: f - half_coulomb(response(f)).ravel(), dtype=float
    )
    return response(cg(dielectric, half_coulomb(charge).ravel(), rtol=1e-3)[0])


def to_plane_waves(self, bands, waves):
    """The first guess, with no detour through real space."""
    found = waves.new(kpt=self.kpt_c).zeros(bands)
    orbitals = found.desc.atom_centered_functions(
        [s.basis_functions_J for s in self.setups], self.relpos_ac
    )
    weights = orbitals.empty(bands)
    weights.data[:] = 0
    weights.data[: len(self.C_nM.data)] = self.C_nM.data
    orbitals.add_to(found, weights)
    return found


def install():
    Davidson.iterate1 = davidson.iterate
    LCAOWaveFunctions.to_pw_expansion = to_plane_waves
    Pulay.cls = ScreenedMixer
