"""The release of CompilerGym whose API this is."""

__version__ = "0.2.5"
