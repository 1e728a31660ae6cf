"""Which bytes are large, repeated or unoptimized, and what they take once deflated."""
