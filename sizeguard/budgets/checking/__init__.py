"""The gate: a snapshot and a budget file in, a verdict out."""
