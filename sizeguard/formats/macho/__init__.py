"""The Mach-O reader. lief is imported on the first read, so `fat` stays cheap to import."""

from sizeguard.formats.macho.reader import read

__all__ = ["read"]
