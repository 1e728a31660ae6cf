"""The budget file: finding it, reading it, and what it says."""
