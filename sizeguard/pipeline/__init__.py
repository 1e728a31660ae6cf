"""From paths to snapshots: share the work out, measure each binary, and group its bytes."""
