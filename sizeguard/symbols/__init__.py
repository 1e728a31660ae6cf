"""Symbol names: demangling, owners, namespaces and buckets."""
