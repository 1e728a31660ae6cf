"""Measure native binaries, gate their size, and say why they grew."""
