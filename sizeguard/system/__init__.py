"""Files, text, HTTP, git and input limits. Nothing here knows about binaries."""
