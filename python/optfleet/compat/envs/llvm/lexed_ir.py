"""The items of a LexedIrTuple observation."""

from optfleet.views import LexedToken

__all__ = ["LexedToken"]
