"""Benchmarks, run as `python -m optfleet.bench`. docs/performance.md is the manual."""
