"""Give every byte of a binary one owner."""
