"""Programs written against the first release import `DebugFiles` from here."""

from sizeguard import DebugFiles

__all__ = ["DebugFiles"]
