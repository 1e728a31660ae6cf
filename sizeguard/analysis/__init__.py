"""Queries on snapshots: breakdowns, diffs, causes, steps and advice."""
