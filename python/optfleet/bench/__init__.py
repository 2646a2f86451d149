"""Benchmarks, run as `python -m optfleet.bench`. docs/reference/benchmarks.md is the manual."""
