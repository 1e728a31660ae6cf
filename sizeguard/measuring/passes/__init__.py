"""Who owns each byte. Each pass claims what the earlier ones have left."""
