"""Which old release, artifact, file or slice each new one continues."""
