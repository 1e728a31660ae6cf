"""Rust's panic locations: a path, its length, a line and a column. The path names a crate."""

import re
from collections import Counter
from collections.abc import Iterator

import numpy as np
from msgspec.structs import replace

from sizeguard.measuring.inference.clues import Clue, module_name
from sizeguard.measuring.program.program import Program
from sizeguard.snapshot.evidence import PANIC_LOCATION, Rank
from sizeguard.snapshot.model import Evidence
from sizeguard.symbols.libraries import PYTHON_ENTRY
from sizeguard.symbols.names import RUNTIMES, STANDARD_LIBRARY
from sizeguard.system.patterns import lazy_pattern
from sizeguard.toolchains.languages import BACKTRACE_CRATES, BINDING_CRATES, STANDARD_CRATES

_LONGEST_PATH = 512
_RELEASED = lazy_pattern(r"(?:.*/)?([A-Za-z][\w-]*?)-(\d+\.\d+\.\d+[\w.+-]*)/(.*)")
_STANDARD = lazy_pattern(r"(?:(?:.*/)?library/|(?=\w+/src/))(core|alloc|std)/(.*)")
_BESIDE_STANDARD = lazy_pattern(r"/rustc/\w+/|library/(?:panic_\w+|backtrace|unwind)/|/rust/deps/")
_OLD_STANDARD_REGISTRY = "/cargo/registry/src/"  # where older compilers had those crates
_BACKTRACE = "std::backtrace"
_CHECKOUT = lazy_pattern(r".*/git/checkouts/([\w-]+)-[0-9a-f]{16}/([0-9a-f]{7,40})/(.*)")
_IN_FOLDER = lazy_pattern(r"(?:.*/)?([\w-]+)/(src/.*)")
# Where a project in another language keeps its one crate.
_LANGUAGE_FOLDERS = ("rust", "python", "native", "src")


def panic_locations(program: Program) -> Iterator[Clue]:
    image, word = program.image, program.image.word_size
    places, targets = image.pointers.places, image.pointers.targets
    lengths = image.numbers_at(places + word, word)
    kept = np.flatnonzero((lengths > 4) & (lengths < _LONGEST_PATH))
    ends = targets[kept] + lengths[kept]
    ends -= image.numbers_at(ends - 1, 1) == 0  # some compilers count the zero after the path
    ending, order = image.numbers_at(ends - 4, 4), image.binary.toolchain.byte_order or "little"
    ending = ending >> 8 if order == "little" else ending & 0xFFFFFF
    kept = kept[ending == int.from_bytes(b".rs", order)]
    if not len(kept):
        return
    paths, module = image.strings_at(targets[kept], lengths[kept]), module_name(program)
    if not any(name.startswith(PYTHON_ENTRY) for name in image.tables.exports.names):
        module = module.removeprefix("lib") or module
    crates = _with_standard_crates({path: crate_of(path, module) for path in paths})
    for path, rows in zip(paths, program.functions_using(places[kept]), strict=True):
        # Dependencies are inlined into the crate that was built, and seldom the other way round.
        is_built = crates[path].owner == module and not crates[path].version
        yield Clue(rows, crates[path], _rank(crates[path]), can_be_inlined=not is_built)


def _rank(found: Evidence) -> Rank:
    if found.owner in RUNTIMES and found.scope != _BACKTRACE:
        return Rank.RUNTIME
    return Rank.USE if found.owner in BINDING_CRATES else PANIC_LOCATION.rank


def _with_standard_crates(crates: dict[str, Evidence]) -> dict[str, Evidence]:
    """The crates that come with the standard library are part of it, and no dependencies."""
    versions = Counter(owner for owner, _ in {(e.owner, e.version) for e in crates.values()})

    def restated(path: str, found: Evidence) -> Evidence:
        is_standard = (
            _BESIDE_STANDARD.match(path)
            or (found.owner in STANDARD_CRATES and path.startswith(_OLD_STANDARD_REGISTRY))
            or (found.owner in BACKTRACE_CRATES and versions[found.owner] == 1)
        )
        if not is_standard:
            return found
        if found.owner in RUNTIMES and "/backtrace/" not in path:
            return replace(found, version="")
        return Evidence(found.kind, STANDARD_LIBRARY, _BACKTRACE, f"{found.owner}/{found.text}")

    return {path: restated(path.replace("\\", "/"), found) for path, found in crates.items()}


def crate_of(found: str, module: str) -> Evidence:
    path, version = found.replace("\\", "/"), ""
    if match := _STANDARD.fullmatch(path):
        crate, file = match.groups()
    elif match := _CHECKOUT.fullmatch(path):
        crate, version, file = match.groups()
        if inner := _IN_FOLDER.fullmatch(file):
            crate, file = inner.groups()
    elif match := _RELEASED.fullmatch(path):
        crate, version, file = match.groups()
    elif (match := _IN_FOLDER.fullmatch(path)) and match[1] not in _LANGUAGE_FOLDERS:
        crate, file = match.groups()
    else:  # the crate that was built has paths from its own root
        crate, file = module, match[2] if match else path
    crate = crate.replace("-", "_")
    scope = re.sub(r"^src/|(/mod|/lib|/main)?\.rs$", "", file).replace("/", "::")
    return Evidence(
        PANIC_LOCATION.name, crate, f"{crate}::{scope}".removesuffix("::lib"), file, version
    )
