"""What a wheel promises its users, which no step may take from them."""

import re
import zipfile
from collections import Counter
from itertools import compress
from pathlib import Path

from sizeguard.snapshot.model import Artifact, Binary
from sizeguard.toolchains.compilers import BuildStep

ENTRY_POINTS = ("PyInit", "PyModExport")
_GLIBC = re.compile(rb"\0GLIBC_2\.(\d+)(?=[\0.])")
_OLDEST_GLIBC = 17  # manylinux2014's; needing any up to that costs nobody anything
# A call of `floor` or `memcpy` that is no longer inlined can bring one of these.
_ON_EVERY_SYSTEM = re.compile(
    r"(?i)lib(c|m|dl|rt|pthread|gcc_s|stdc\+\+)\.so|ld-|api-ms-|vcruntime"
)
_HEADERS = (".h", ".hh", ".hpp", ".hxx")


def exports_of(binary: Binary) -> list[str]:
    return list(compress(binary.symbols.name, binary.symbols.exported)) if binary.symbols else []


def is_extension(binary: Binary) -> bool:
    return any(name.startswith(ENTRY_POINTS) for name in exports_of(binary))


def needed_exports(artifact: Artifact) -> list[str]:
    """Those that its other files name or import, and static variables that its modules share."""
    counts = Counter(name for binary in artifact.binaries for name in exports_of(binary))
    needed = {
        name for name, count in counts.items() if count > 1 and name.startswith(("_ZZ", "_ZGV"))
    }
    for binary in artifact.binaries:
        needed.update(binary.mentioned or (), *binary.imports.values())
    listed = sorted(name for name in needed & counts.keys() if not name.startswith(ENTRY_POINTS))
    return [f"{prefix}*" for prefix in ENTRY_POINTS] + listed


def reason_not_to_try(step: BuildStep, artifact: Artifact, own: list[Binary]) -> str:
    """Empty if there is none. `own` are the binaries that the project compiles."""
    if step.kind == "strip" and all(binary.stripped for binary in own):
        return "it is stripped already"
    if step.kind == "lto" and not step.profile:
        if any(member.kind == "static_library" for member in artifact.members):
            return "the static libraries that it ships would link only with this compiler"
    elif step.kind == "exports":
        libraries = [binary for binary in own if binary.kind == "library"]
        has_headers = any(member.path.endswith(_HEADERS) for member in artifact.members)
        if has_headers or not all(map(is_extension, libraries)):
            return "it ships libraries or headers, so others may use its exports"
        names = {name for binary in libraries for name in exports_of(binary)}
        if all(name.startswith(ENTRY_POINTS) for name in names - {*needed_exports(artifact)}):
            return "it exports only what it needs already"
    return ""


def broken_promise(old: Artifact, new: Artifact, wheels: tuple[Path, Path]) -> str:
    """Empty if the new wheel serves all the users of the old one."""
    if old.wheel and new.wheel and old.wheel.tags != new.wheel.tags:
        return f"its tag becomes {', '.join(new.wheel.tags)}"
    if lost := _files(old) - _files(new):
        return f"it lacks {min(lost)}"
    needs = [{name for b in item.binaries for name in b.dependencies} for item in (old, new)]
    if added := {name for name in needs[1] - needs[0] if not _ON_EVERY_SYSTEM.match(name)}:
        return f"it also needs {min(added)}"
    before, after = (_glibc(*pair) for pair in zip((old, new), wheels, strict=True))
    return f"it needs glibc 2.{after}" if after > before else ""


def _files(artifact: Artifact) -> set[str]:
    """Without the version in their folders, which the patch changes if it comes from git."""
    return {re.sub(r"^[^/]+\.(data|dist-info)/", r"\1/", m.path) for m in artifact.members}


def _glibc(artifact: Artifact, wheel: Path) -> int:
    with zipfile.ZipFile(wheel) as archive:
        contents = (archive.read(binary.path) for binary in artifact.binaries)
        return max([_OLDEST_GLIBC, *(int(n) for data in contents for n in _GLIBC.findall(data))])
