"""Counts how muster's instructions grow with its work. docs/benchmarks.md describes the cases."""
