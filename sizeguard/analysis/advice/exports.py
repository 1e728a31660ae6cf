"""Rules about exports that nobody needs."""

import re
from collections import Counter
from collections.abc import Iterator

from msgspec.structs import replace

from sizeguard.analysis.advice.result import Advice
from sizeguard.analysis.advice.subject import Draft, Subject, total
from sizeguard.symbols.namespaces import namespaces_of
from sizeguard.system.wording import counted, exact

# Looked up by name at run time, so no import shows them.
_ENTRY_POINT = re.compile(
    r"PyInitU?_|PyModExportU?_|_cffi_pypyinit_|HPyInit|JNI_On|Java_|R_init_|luaopen_|napi_register_"
    r"|Init_|Dll(Main|GetClassObject|CanUnloadNow|(Unr|R)egisterServer)|main$|ordinal#"
)
_FROM_THE_LINKER = re.compile(
    r"(_init|_fini|_end|_edata|__bss_(start|end)_*|__end__|_bss_end__)$|__pyx_module_is_main"
)
_PYTHON_ENTRY = ("PyInit", "PyModExport")
_VERSION_ENTRY, _PLT_ENTRY = 2, 48  # ELF: a PLT slot with its GOT word and relocation
_HIDE = {
    "elf": "Compile with `-fvisibility=hidden` (CMake: `CXX_VISIBILITY_PRESET hidden`) and mark "
    "the API",
    "macho": "Compile with `-fvisibility=hidden` (CMake: `CXX_VISIBILITY_PRESET hidden`) and "
    "mark the API",
    "pe": "Turn `WINDOWS_EXPORT_ALL_SYMBOLS` off and mark only the API `__declspec(dllexport)`",
}
_LINK = {
    "elf": "-Wl,--version-script=FILE",
    "macho": "-Wl,-exported_symbols_list,FILE",
    "pe": "/DEF:FILE",
}
_UNSEEN = "Users outside the given files, and look-ups with `dlsym` or ctypes, are not seen."


def unused_exports(subject: Subject) -> Iterator[Draft]:
    binary = subject.binary
    if binary.kind != "library" or _is_extension(subject):
        return
    imported, keep, claims = _review(subject)
    count, saving = exact(binary.metrics.exports), total(claims)
    advice = Advice(
        rule="unused-exports",
        subject=binary.path,
        saving=saving,
        certainty="estimate",
        evidence=f"The other binaries import {exact(imported)} of its {count} exports.",
        fix=f"{_HIDE[binary.format]}, or link with `{_LINK[binary.format]}` and the list that "
        "`sizeguard advise --write-exports DIR` writes.",
        caveat=_UNSEEN,
        keep=keep,
    )
    if subject.users and saving >= max(1024, subject.shipped_size // 100):
        if any(member.path.endswith((".h", ".hpp")) for member in subject.artifact.members):
            advice = replace(
                advice, caveat=f"{_UNSEEN} The shipped headers suggest there are some."
            )
        yield Draft(advice, claims)
    elif not subject.users and saving >= max(32 << 10, subject.shipped_size // 25):
        # With no user to go by, only a table of unusual weight is worth a word.
        callable_rows = [
            row for row in claims["export"] if subject.symbols.part[row] in subject.code_parts
        ]
        claims["plt"] = dict.fromkeys(callable_rows, _PLT_ENTRY * (binary.format == "elf"))
        unguided = replace(
            advice,
            saving=total(claims),
            certainty="upper_bound",
            evidence=f"No other given binary uses any of its {count} exports; this is what their "
            "tables cost.",
            fix=f"{_HIDE[binary.format]}.",
            caveat=f"{_UNSEEN} Pass its users too, for a closer figure and an export list.",
            keep=None,
        )
        yield Draft(unguided, claims)


def leaked_exports(subject: Subject) -> Iterator[Draft]:
    if not _is_extension(subject):
        return
    _, keep, claims = _review(subject, shared_data=False)
    leaked = [subject.symbols.name[row] for row in claims["export"]]
    # A few plain C names are an extension's own helpers, often meant for ctypes.
    if len(leaked) < 8 and not any(name.startswith(("_Z", "?")) for name in leaked):
        return
    owners = [name for name, _ in Counter(namespaces_of(leaked)).most_common(3)]
    form = subject.binary.format
    advice = Advice(
        rule="leaked-exports",
        subject=", ".join(owners),
        saving=total(claims),
        certainty="estimate",
        evidence=f"It exports {counted(len(leaked), 'symbol')} beside its entry point, which can "
        "clash "
        "with those of other extensions.",
        names=owners,
        fix=f"Link with `{_LINK[form]}` and the list that `sizeguard advise --write-exports DIR` "
        "writes."
        + " Hidden visibility alone leaves `std` and static libraries exported."
        * (form != "pe"),
        caveat=_UNSEEN,
        keep=keep,
    )
    yield Draft(advice, claims)


def _is_extension(subject: Subject) -> bool:
    return any(name.startswith(_PYTHON_ENTRY) for name in subject.exports)


def _review(
    subject: Subject, shared_data: bool = True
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
    unused = [
        row
        for name, row in exports.items()
        if name not in keep and not _FROM_THE_LINKER.match(name)
    ]
    claims = {"export": {row: symbols.dynamic_symbols[row] for row in unused}}
    if subject.binary.format == "elf":
        claims["version"] = dict.fromkeys(unused, _VERSION_ENTRY)
    return len(imported), sorted(name for name in keep if not _FROM_THE_LINKER.match(name)), claims
