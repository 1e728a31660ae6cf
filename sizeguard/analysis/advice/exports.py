"""Rules about unneeded exports and thin dependencies, and the linker's lists of exports to keep."""

import re
from collections import Counter
from collections.abc import Iterable, Iterator

from msgspec.structs import replace

from sizeguard.analysis.advice.result import Advice, Suggestion, total
from sizeguard.analysis.advice.subject import Subject
from sizeguard.analysis.identity import dependency_key
from sizeguard.errors import SizeguardError
from sizeguard.formats import traits_of
from sizeguard.formats.traits import ExportList, Tooling
from sizeguard.symbols.demangle import demangle
from sizeguard.symbols.names import namespaces_of
from sizeguard.system.wording import counted, exact

# Looked up by name at run time, so no import shows them.
_ENTRY_POINT = re.compile(
    r"PyInitU?_|PyModExportU?_|_cffi_pypyinit_|HPyInit|JNI_On|Java_|R_init_|luaopen_|napi_register_"
    r"|Init_|Dll(Main|GetClassObject|CanUnloadNow|(Unr|R)egisterServer)|main$|ordinal#"
)
_FROM_THE_LINKER = re.compile(
    r"(_init|_fini|_end|_edata|__bss_(start|end)_*|__end__|_bss_end__)$|__pyx_module_is_main"
    r"|__wasm_|__dso_handle$|__em_(js|lib_deps)_|__(start|stop)_em_"
)
_PYTHON_ENTRY = ("PyInit", "PyModExport")
_UNSEEN = "Users outside the given files, and look-ups with `dlsym` or ctypes, are not seen."
_SAFE_NAME = re.compile(r'[^\s"\\;#*\[\]]+')


_FEW = 3
# Every program has these anyway.
_RUNTIME = re.compile(
    r"(?i)(ld|ld64|ld-.*|lib(c|m|dl|rt|util|pthread|gcc_s|stdc\+\+|c\+\+|System|python|c\.musl|gomp|omp)[\d.]*)[.-]"
    r"|(msvcp|vcruntime|vcomp|python|ucrtbase|api-ms-)"
)
_OPTIONAL_OR_PYTHON = ("__gmon_start__", "_ITM_", "_Jv_", "__cxa_finalize", "Py", "_Py")


def unused_exports(subject: Subject) -> Iterator[Suggestion]:
    binary, tooling = subject.binary, subject.tooling
    if not tooling or binary.kind != "library" or _is_extension(subject):
        return
    mark = tooling.shared_library_section
    if mark and not any(section.name.startswith(mark) for section in binary.sections):
        return
    imported, keep, claims = _review(subject, tooling)
    count, saving = exact(binary.metrics.exports), total(claims)
    advice = Advice(
        rule="unused-exports",
        subject=binary.path,
        saving=saving,
        certainty="estimate",
        evidence=f"The other binaries import {exact(imported)} of its {count} exports.",
        fix=f"{tooling.hide_exports}, or link with `{tooling.export_list.flag}` and the list that "
        "`sizeguard advise --write-exports DIR` writes.",
        caveat=_UNSEEN,
        keep=keep,
    )
    if subject.users and saving >= max(1024, subject.shipped_size // 100):
        if any(member.path.endswith((".h", ".hpp")) for member in subject.artifact.members):
            advice = replace(
                advice, caveat=f"{_UNSEEN} The shipped headers suggest there are some."
            )
        yield Suggestion(advice, claims)
    elif not subject.users and saving >= max(32 << 10, subject.shipped_size // 25):
        # No user shows which exports are needed, so only unusually large tables are reported.
        callable_rows = [
            row for row in claims["export"] if subject.symbols.part[row] in subject.code_parts
        ]
        claims["plt"] = dict.fromkeys(callable_rows, tooling.plt_entry_size)
        unguided = replace(
            advice,
            saving=total(claims),
            certainty="upper_bound",
            evidence=f"No other given binary uses any of its {count} exports; this is what their "
            "tables cost.",
            fix=f"{tooling.hide_exports}.",
            caveat=f"{_UNSEEN} Pass its users too, for a closer figure and an export list.",
            keep=None,
        )
        yield Suggestion(unguided, claims)


def leaked_exports(subject: Subject) -> Iterator[Suggestion]:
    tooling = subject.tooling
    if not tooling or not _is_extension(subject):
        return
    _, keep, claims = _review(subject, tooling, shared_data=False)
    leaked = [subject.symbols.name[row] for row in claims["export"]]
    # A few plain C names are an extension's own helpers, often meant for ctypes.
    if len(leaked) < 8 and not any(name.startswith(("_Z", "?")) for name in leaked):
        return
    owners = [name for name, _ in Counter(namespaces_of(leaked)).most_common(3)]
    fix = (
        f"Link with `{tooling.export_list.flag}` and the list that "
        "`sizeguard advise --write-exports DIR` writes."
    )
    fix = f"{fix} {tooling.extension_exports}".rstrip()
    if tooling.has_visibility:
        fix += " Hidden visibility alone leaves `std` and static libraries exported."
    advice = Advice(
        rule="leaked-exports",
        subject=", ".join(owners),
        saving=total(claims),
        certainty="estimate",
        evidence=f"It exports {counted(len(leaked), 'symbol')} beside its entry point, which can "
        "clash with those of other extensions.",
        names=owners,
        fix=fix,
        caveat=_UNSEEN,
        keep=keep,
    )
    yield Suggestion(advice, claims)


def _is_extension(subject: Subject) -> bool:
    return any(name.startswith(_PYTHON_ENTRY) for name in subject.exports)


def _review(
    subject: Subject, tooling: Tooling, shared_data: bool = True
) -> tuple[int, list[str], dict[str, dict[int, int]]]:
    """Return how many exports are imported, the names to keep, and what the others cost."""
    symbols, exports = subject.symbols, subject.exports
    # Python loads extensions apart, so only what links to one can bind to it.
    peers = subject.peers if shared_data else subject.users
    imported = {name for peer in peers for name in exports.keys() & peer.imports}
    # Type info and static data that two libraries define must stay one object.
    related = subject.users + [peer for peer in subject.peers if peer.keys & subject.needs]
    both = {name for peer in related for name in exports.keys() & peer.exports.keys()}
    keep = imported | {
        name for name in both if symbols.part[exports[name]] not in subject.code_parts
    }
    keep |= set(filter(_ENTRY_POINT.match, exports))
    keep |= exports.keys() & subject.imports  # a side module finds these through the loader
    unused = [
        row
        for name, row in exports.items()
        if name not in keep and not _FROM_THE_LINKER.match(name)
    ]
    claims = {"export": {row: symbols.dynamic_symbols[row] for row in unused}}
    claims["version"] = dict.fromkeys(unused, tooling.version_entry_size)
    return len(imported), sorted(name for name in keep if not _FROM_THE_LINKER.match(name)), claims


def export_lists(findings: Iterable[Advice]) -> dict[str, str]:
    """Return texts by file name. Builds of one library, such as slices, share one list."""
    kept: dict[tuple[str, ExportList], set[str]] = {}
    for finding in findings:
        tooling = traits_of(finding.format).tooling if finding.format else None
        if finding.keep is not None and finding.binary and tooling:
            # A member's name must not choose where the file goes.
            stem = re.sub(r"[^\w.+-]", "_", finding.binary).lstrip(".")[-200:]
            kept.setdefault((stem, tooling.export_list), set()).update(finding.keep)
    texts = {}
    for (stem, kind), names in kept.items():
        if unsafe := [name for name in names if not _SAFE_NAME.fullmatch(name)]:
            raise SizeguardError(
                f"{stem} has an export that no linker list can spell: {min(unsafe)}"
            )
        texts[f"{stem}.{kind.suffix}"] = kind.text(sorted(names))
    return texts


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
