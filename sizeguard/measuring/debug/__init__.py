"""What debug files, linker maps and PDBs say of an image."""
