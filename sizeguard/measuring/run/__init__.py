"""Which files are read, by which process, and how their results become a snapshot."""
