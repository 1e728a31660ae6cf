"""What `check` and its comment show."""
