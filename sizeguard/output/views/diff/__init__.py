"""What `diff` shows."""
