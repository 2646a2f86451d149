"""Gym's exceptions."""


class Error(Exception):
    """The base of the others."""


class Unregistered(Error):
    """The registry lacks something."""


class UnregisteredEnv(Unregistered):
    """No environment has that id."""
