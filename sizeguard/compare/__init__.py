"""Compare snapshots: what belongs together, what changed, and why."""
