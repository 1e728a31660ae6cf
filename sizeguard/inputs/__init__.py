"""Find artifacts and take them apart. No member name ever reaches the file system."""
