"""The tiles of a treemap."""
