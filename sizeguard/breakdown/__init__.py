"""Rows derived from a snapshot: groups of symbols, buckets, and groups of files."""
