"""Wheels from the user's package index, fetched by pip and kept in a cache."""
