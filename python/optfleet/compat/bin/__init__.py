"""Command-line tools: python -m optfleet.compat.bin.NAME."""
