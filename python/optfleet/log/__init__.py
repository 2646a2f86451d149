"""A transition log as training data."""

from optfleet.log._catalog import Environment, EpisodeInfo
from optfleet.log._log import Log
from optfleet.log._rows import Episode, Rows

__all__ = ["Environment", "Episode", "EpisodeInfo", "Log", "Rows"]
