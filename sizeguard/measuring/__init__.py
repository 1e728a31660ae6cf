"""The pipeline from bytes to a snapshot, and the passes that give each byte an owner."""
