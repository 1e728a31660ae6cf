"""Self-contained HTML pages. Their scripts and styles are in `assets/`."""
