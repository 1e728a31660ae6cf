"""Build a project with other settings, and keep those that make its wheel smaller."""
