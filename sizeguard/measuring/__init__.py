"""From the bytes of one binary to its facts: the passes that give each byte an owner."""
