"""Gym's registry."""

from optfleet.compat.gym.envs.registration import make, register, registry, spec

__all__ = ["make", "register", "registry", "spec"]
