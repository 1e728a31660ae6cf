"""Rules about unneeded exports and thin dependencies, and the linker's lists of exports to keep."""

import re
from collections import Counter
from collections.abc import Iterable, Iterator
from typing import NamedTuple

from sizeguard.analysis.advice.hiding import Hiding, hide, table_entries
from sizeguard.analysis.advice.result import Advice, Suggestion, total
from sizeguard.analysis.advice.rules.shipping import file_claims
from sizeguard.analysis.advice.subject import Subject
from sizeguard.analysis.pairing.names import dependency_key
from sizeguard.errors import SizeguardError
from sizeguard.symbols.demangle import demangle
from sizeguard.symbols.names import namespaces_in
from sizeguard.system.wording import counted, exact, short_size
from sizeguard.toolchains.linkers import EXPORT_LISTS, ExportList, Linker

# Looked up by name at run time, so no import shows them.
_ENTRY_POINT = re.compile(
    r"PyInitU?_|PyModExportU?_|_cffi_pypyinit_|HPyInit|JNI_On|Java_|R_init_|luaopen_|napi_register_"
    r"|Init_|Dll(Main|GetClassObject|CanUnloadNow|(Unr|R)egisterServer)|main$|ordinal#"
)
_FROM_THE_LINKER = re.compile(
    r"(_init|_fini|_end|_edata|__bss_(start|end)_*|__end__|_bss_end__)$|__pyx_module_is_main"
    r"|__wasm_|__dso_handle$|__em_(js|lib_deps)_|__(start|stop)_em_|_cgo_dummy_export$"
)
_THE_LIST = "the list that `sizeguard advise --write-exports DIR` writes"
_SAFE_NAME = re.compile(r'[^\s"\\;#*\[\]]+(\.#\d+)?')  # a forwarder may end in an ordinal
_CRATE = re.compile(r"\w[\w-]*", re.ASCII)
_LOST_NAMES = (
    " Diffs of stripped builds lose the hidden names: to keep them, pass the unstripped build as "
    "`--debug-file`."
)
_FEW = 3
# Every program has these anyway.
_RUNTIME = re.compile(
    r"(?i)(ld|ld64|ld-.*|lib(c|m|dl|rt|util|pthread|gcc_s|stdc\+\+|c\+\+|System|python|c\.musl|gomp|omp)[\d.]*)[.-]"
    r"|(msvcp|vcruntime|vcomp|python|ucrtbase|api-ms-)"
)
_OPTIONAL_OR_PYTHON = ("__gmon_start__", "_ITM_", "_Jv_", "__cxa_finalize", "Py", "_Py")


class _Review(NamedTuple):
    imported: int  # how many exports
    keep: list[str]
    unused: list[int]  # rows


def unused_exports(subject: Subject) -> Iterator[Suggestion]:
    binary, linker = subject.binary, subject.tools.linker
    if not linker or binary.kind != "library" or subject.is_extension:
        return
    mark = linker.shared_library_section
    if mark and not any(section.name.startswith(mark) for section in binary.sections):
        return
    if (review := _review(subject, linker)) is None:
        return
    if not subject.users:
        yield from _unknown_api(subject, linker, review)
        return
    hiding = hide(subject, linker, review.unused)
    floor = max(1024, subject.shipped_size // 100, subject.artifact.metrics.installed_size // 500)
    if total(hiding.claims) < floor:
        return
    caveat = _unseen(subject)
    if any(member.path.endswith((".h", ".hpp")) for member in subject.artifact.members):
        caveat += " The shipped headers suggest outside users: what they need has to stay too."
    yield Suggestion(
        subject=binary.path,
        claims=hiding.claims,
        evidence=f"The other binaries import {exact(review.imported)} of its "
        f"{exact(binary.metrics.exports)} exports. {_gain(hiding)}",
        fix=_fix(subject, linker, review.unused),
        caveat=caveat + _LOST_NAMES,
        keep=review.keep,
    )


def _unknown_api(subject: Subject, linker: Linker, review: _Review) -> Iterator[Suggestion]:
    """Any export may be needed, so unusually large tables are reported and no saving is claimed."""
    cost = total(table_entries(subject, review.unused))
    installed = subject.artifact.metrics.installed_size
    if cost >= max(32 << 10, subject.shipped_size // 25, installed // 500):
        how = _unmarking(subject).format("outside the API") or linker.hide_exports
        yield Suggestion(
            subject=subject.binary.path,
            evidence=f"The tables of its {exact(subject.binary.metrics.exports)} exports take "
            f"{short_size(cost)}. No given binary links to it, so its API and the saving are "
            "unknown.",
            fix=f"{how}.",
            caveat="Pass its users too, for a figure and an export list." + _LOST_NAMES,
        )


def leaked_exports(subject: Subject) -> Iterator[Suggestion]:
    linker = subject.tools.linker
    if not linker or not subject.is_extension or (review := _review(subject, linker)) is None:
        return
    leaked = [subject.symbols.name[row] for row in review.unused]
    # A few plain C names are an extension's own helpers, often meant for ctypes.
    if len(leaked) < 8 and not any(name.startswith(("_Z", "?")) for name in leaked):
        return
    owners = [name for name, _ in Counter(namespaces_in(leaked)).most_common(3)]
    hiding = hide(subject, linker, review.unused)
    fix = f"{_fix(subject, linker, review.unused)} {linker.extension_exports}".rstrip()
    if linker.has_visibility and not _unmarking(subject):
        fix += " Hidden visibility alone leaves `std` and static libraries exported."
    yield Suggestion(
        subject=", ".join(owners),
        claims=hiding.claims,
        evidence=f"It exports {counted(len(leaked), 'symbol')} beside its entry point, which can "
        f"clash with those of other extensions. {_gain(hiding)}",
        names=owners,
        fix=fix,
        caveat=_unseen(subject) + _LOST_NAMES,
        keep=review.keep,
    )


def _gain(hiding: Hiding) -> str:
    if hiding.dropped is None:
        return "Only table entries are counted here; code that the linker can drop comes on top."
    if hiding.dropped:
        return f"Hiding lets the linker drop {short_size(hiding.dropped)} of code and data."
    return "Hiding saves only table entries."


def _fix(subject: Subject, linker: Linker, unused: list[int]) -> str:
    steps, language = linker.list_steps, subject.tools.language
    if language.is_one_object and linker.list_flag:
        # This also hides what cgo exports, and keeps C callers working.
        steps = language.linking_with(linker.list_flag)
    elif unmarking := _unmarking(subject):
        own = unmarking.format(f"missing from {_THE_LIST}") + "."
        if crate := _exporting_crate(subject, unused):
            return (
                f"Turn off the feature of `{crate}` that exports a C API: `cargo tree -e features "
                f"-i {crate}` shows who turns it on. For your own code: {own[0].lower()}{own[1:]}"
            )
        return f"{own} {language.dependency_exports}".rstrip()
    return f"{steps}, where FILE is {_THE_LIST}."


def _exporting_crate(subject: Subject, unused: list[int]) -> str:
    names, crates = subject.symbols.name, subject.binary.export_crates
    found = Counter(crates[names[row]] for row in unused if names[row] in crates)
    return next((crate for crate, _ in found.most_common(1) if _CRATE.fullmatch(crate)), "")


def _unmarking(subject: Subject) -> str:
    """Empty unless the compiler exports just what the source marks."""
    language = subject.tools.language
    has_others = any(name.startswith(language.unmarked_exports) for name in subject.exports)
    return "" if has_others else language.unmark


def _unseen(subject: Subject) -> str:
    if (mentioned := subject.binary.mentioned) is None:
        return "Users outside the given files, and look-ups with `dlsym` or ctypes, are not seen."
    note = "Users outside the given files, and names put together at run time, are not seen."
    if not all(map(_ENTRY_POINT.match, mentioned)):
        note += " Exports that other files of the archive name are kept."
    return note


def _review(subject: Subject, linker: Linker) -> _Review | None:
    """None if a user may need any export."""
    symbols, exports, users = subject.symbols, subject.exports, subject.users
    forwarded = {item.target for user in users for item in user.forwards_to(subject.keys)}
    imports = (entry for user in users for entry in user.binary.imports.items())
    from_it = (names for library, names in imports if dependency_key(library) in subject.keys)
    asked = forwarded.union(*from_it)
    # The ordinal of a named export is not stored, and a list would number the exports anew.
    by_ordinal = any(name.startswith("ordinal#") for name in asked)
    if "" in forwarded or by_ordinal or not all(user.binary.symbols for user in users):
        return None
    # Python loads extensions apart, so only what links to one can bind to it.
    peers = users if subject.is_extension else subject.peers
    imported = {name for peer in peers for name in exports.keys() & peer.imports}
    imported |= exports.keys() & forwarded
    # Type info and static data that two libraries define must stay one object.
    related = users + [peer for peer in subject.peers if peer.keys & subject.needs]
    both = {name for peer in related for name in exports.keys() & peer.exports.keys()}
    keep = {name for name in both if symbols.part[exports[name]] not in subject.code_parts}
    keep |= imported | set(filter(_ENTRY_POINT.match, exports))
    keep |= exports.keys() & subject.imports  # a side module finds these through the loader
    keep |= exports.keys() & (subject.binary.mentioned or ())
    own_forwards = {item.name: linker.export_list.forward(item) for item in subject.binary.forwards}
    keep |= exports.keys() & own_forwards.keys()
    own = {name: row for name, row in exports.items() if not _FROM_THE_LINKER.match(name)}
    unused = [row for name, row in own.items() if name not in keep]
    listed = sorted(own_forwards.get(name, name) for name in keep & own.keys())
    return _Review(len(imported), listed, unused)


def export_lists(findings: Iterable[Advice]) -> dict[str, str]:
    """Return texts by file name. Builds of one library, such as slices, share one list."""
    kept: dict[tuple[str, ExportList], set[str]] = {}
    for finding in findings:
        kind = EXPORT_LISTS.get(finding.format or "")
        if finding.keep is not None and finding.binary and kind:
            # A member's name must not choose where the file goes.
            stem = re.sub(r"[^\w.+-]", "_", finding.binary).lstrip(".")[-200:]
            kept.setdefault((stem, kind), set()).update(finding.keep)
    texts = {}
    for (stem, kind), names in kept.items():
        if unsafe := [name for name in names if not _SAFE_NAME.fullmatch(name)]:
            raise SizeguardError(
                f"{stem} has an export that no linker list can spell: {min(unsafe)}"
            )
        texts[f"{stem}.{kind.suffix}"] = kind.text(sorted(names))
    return texts


def thin_dependency(subject: Subject) -> Iterator[Suggestion]:
    binary, linker = subject.binary, subject.tools.linker
    if not linker or not binary.symbols:
        return
    for dependency in binary.dependencies:
        if _RUNTIME.match(dependency.rpartition("/")[2]):
            continue
        key = dependency_key(dependency)
        if subject.forwards_to({key}):
            continue  # it is linked for the sake of this binary's users
        library = next((peer for peer in subject.peers if key in peer.keys), None)
        used = _used(subject, dependency, library)
        if used is None or len(used) > _FEW:
            continue
        bundled = library if library and library.artifact is subject.artifact else None
        if bundled and any(
            u is not subject and u.artifact is subject.artifact for u in bundled.users
        ):
            continue  # it would be shipped all the same
        is_system = linker.unbundled_is_system or dependency.startswith(("/usr/lib/", "/System/"))
        if is_system and not bundled:
            continue
        removed = {bundled.binary.path: bundled.binary.metrics.file_size} if bundled else {}
        yield Suggestion(
            subject=dependency,
            claims=file_claims(removed),
            removed_files=list(removed),
            certainty="upper_bound" if bundled else "exact",
            evidence="It needs this library for "
            f"{counted(len(used), 'symbol') if used else 'no symbol'}:",
            names=[dependency, *sorted(map(demangle, used))],
            fix="Link the library statically, so that only what is used stays, or do without it."
            if used
            else subject.tools.language.drop_dependency or linker.drop_dependency,
            caveat=None if used else "A library that is linked only to be loaded has to stay.",
        )


def _used(subject: Subject, dependency: str, library: Subject | None) -> set[str] | None:
    """The symbols that come from it; None where the format does not tell."""
    imports = subject.binary.imports
    named = set(imports.get(dependency, ()))
    unbound = {name for name in imports.get("", ()) if not name.startswith(_OPTIONAL_OR_PYTHON)}
    if library and library.binary.symbols:
        # In ELF, a symbol may also come from one of that library's own dependencies.
        return named | (unbound & library.exports.keys())
    return None if unbound and not named else named
