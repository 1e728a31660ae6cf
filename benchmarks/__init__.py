"""Benchmarks of whole processes. docs/performance.md has the figures."""
