"""The exports to keep, in the file that each linker reads."""

import re
from collections.abc import Iterable, Sequence

from sizeguard.analysis.advice.result import Advice
from sizeguard.errors import SizeguardError
from sizeguard.snapshot.model import Format

_SUFFIXES = {"elf": "map", "macho": "exports", "pe": "def"}
_SAFE_NAME = re.compile(r'[^\s"\\;#*\[\]]+')


def export_lists(findings: Iterable[Advice]) -> dict[str, str]:
    """Return texts by file name. Builds of one library, such as slices, share one list."""
    kept: dict[tuple[str, Format], set[str]] = {}
    for finding in findings:
        if finding.keep is not None and finding.binary and finding.format:
            # A member's name must not choose where the file goes.
            stem = re.sub(r"[^\w.+-]", "_", finding.binary).lstrip(".")[-200:]
            kept.setdefault((stem, finding.format), set()).update(finding.keep)
    return {
        f"{stem}.{_SUFFIXES[form]}": _text(stem, form, sorted(names))
        for (stem, form), names in kept.items()
    }


def _text(stem: str, form: Format, names: Sequence[str]) -> str:
    for name in names:
        if not _SAFE_NAME.fullmatch(name):
            raise SizeguardError(f"{stem} has an export that no linker list can spell: {name}")
    if form == "macho":
        return "".join(f"_{name}\n" for name in names)
    if form == "pe":
        return "EXPORTS\n" + "".join(f"    {name}\n" for name in names)
    listed = "".join(f'    "{name}";\n' for name in names)
    return "{\n" + (f"  global:\n{listed}" if names else "") + "  local: *;\n};\n"
