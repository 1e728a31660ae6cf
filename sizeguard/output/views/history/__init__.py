"""What `history list` and the dashboard show."""
