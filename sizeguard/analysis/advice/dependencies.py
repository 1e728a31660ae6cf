"""The rule about libraries from which few symbols are used."""

import re
from collections.abc import Iterator

from sizeguard.analysis.advice.result import Advice, Suggestion
from sizeguard.analysis.advice.subject import Subject
from sizeguard.analysis.identity import dependency_key
from sizeguard.symbols.demangle import demangle
from sizeguard.system.wording import counted

_FEW = 3
# Every program has these anyway.
_RUNTIME = re.compile(
    r"(?i)(ld|ld64|ld-.*|lib(c|m|dl|rt|util|pthread|gcc_s|stdc\+\+|c\+\+|System|python|c\.musl|gomp|omp)[\d.]*)[.-]"
    r"|(msvcp|vcruntime|vcomp|python|ucrtbase|api-ms-)"
)
_OPTIONAL_OR_PYTHON = ("__gmon_start__", "_ITM_", "_Jv_", "__cxa_finalize", "Py", "_Py")


def thin_dependency(subject: Subject) -> Iterator[Suggestion]:
    binary, tooling = subject.binary, subject.tooling
    if not tooling or not binary.symbols:
        return
    for dependency in binary.dependencies:
        if _RUNTIME.match(dependency.rpartition("/")[2]):
            continue
        key = dependency_key(dependency)
        library = next((peer for peer in subject.peers if key in peer.keys), None)
        used = _used(subject, dependency, library)
        if used is None or len(used) > _FEW:
            continue
        bundled = library if library and library.artifact is subject.artifact else None
        if bundled and any(
            u is not subject and u.artifact is subject.artifact for u in bundled.users
        ):
            continue  # it would be shipped all the same
        is_system = tooling.unbundled_is_system or dependency.startswith(("/usr/lib/", "/System/"))
        if is_system and not bundled:
            continue
        saving = bundled.binary.metrics.file_size if bundled else 0
        advice = Advice(
            rule="thin-dependency",
            subject=dependency,
            saving=saving,
            certainty="upper_bound" if bundled else "exact",
            evidence="It needs this library for "
            f"{counted(len(used), 'symbol') if used else 'no symbol'}:",
            names=[dependency, *sorted(map(demangle, used))],
            fix="Link the library statically, so that only what is used stays, or do without it."
            if used
            else tooling.drop_dependency,
            caveat=None if used else "A library that is linked only to be loaded has to stay.",
        )
        removed = [bundled.binary.path] if bundled else []
        yield Suggestion(advice, {f"file {path}": {0: saving} for path in removed}, removed)


def _used(subject: Subject, dependency: str, library: Subject | None) -> set[str] | None:
    """The symbols that come from it; None where the format does not tell."""
    imports = subject.binary.imports
    named = set(imports.get(dependency, ()))
    unbound = {name for name in imports.get("", ()) if not name.startswith(_OPTIONAL_OR_PYTHON)}
    if library and library.binary.symbols:
        # In ELF, a symbol may also come from one of that library's own dependencies.
        return named | (unbound & library.exports.keys())
    return None if unbound and not named else named
