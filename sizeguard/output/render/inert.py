"""Keep text from an input from acting: on a terminal, or as a command in a CI log."""

import re

_LOG_COMMAND = re.compile(r"##(?=\w*\[)")
_LEADING_COLONS = re.compile(r"(?m)^(\s*)::")


def printable(text: str) -> str:
    """Spell out newlines, escape codes and other characters that do not print."""
    if not text.isprintable():
        text = "".join(c if c.isprintable() else ascii(c)[1:-1] for c in text)
    return _LOG_COMMAND.sub(r"##\\", text) if "##" in text else text


def log_safe(output: str) -> str:
    """GitHub runs any line that starts with `::`, whatever space comes before."""
    return _LEADING_COLONS.sub(r"\1\\::", output)


def shortened(text: str, width: int, ellipsis: str = "…") -> str:
    """Cut the middle: paths and signatures differ at both ends."""
    if len(text) <= width:
        return text
    kept = max(width - len(ellipsis), 2)
    return text[: kept - kept // 3] + ellipsis + text[len(text) - kept // 3 :]
