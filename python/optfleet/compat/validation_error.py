"""The older home of ValidationError."""

from optfleet.compat.errors import ValidationError

__all__ = ["ValidationError"]
