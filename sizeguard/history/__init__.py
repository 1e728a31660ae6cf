"""Size history: immutable records in a directory or a git branch."""
