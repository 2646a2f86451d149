"""Benchmarks, run as `python -m optfleet.bench`."""
