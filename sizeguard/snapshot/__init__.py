"""The stored facts: their model, their metrics, and their JSON."""
