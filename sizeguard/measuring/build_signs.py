"""What a binary records or shows of how it was built, and of what it was built from."""

import re
import zlib
from collections.abc import Iterator
from contextlib import suppress
from typing import TYPE_CHECKING

import msgspec
from msgspec import Struct

from sizeguard.errors import ContentError
from sizeguard.formats.dwarf import debug_strings
from sizeguard.formats.layout import Layout
from sizeguard.inputs.sbom import LONGEST_LIST, versions_by_crate
from sizeguard.snapshot.model import BuildSigns, ByteClass
from sizeguard.system.patterns import lazy_pattern

if TYPE_CHECKING:
    from sizeguard.formats.tables import Column
    from sizeguard.measuring.program.program import Program

_PRODUCER = lazy_pattern(rb"GNU (?:C|GIMPLE|Fortran)[^\0]*|clang version [^\0]*")
# No other word is kept, since it could hold a path of the build machine.
_FLAG = lazy_pattern(
    r"-O\w*|-[fm][\w+-]+(=[\w,.-]+)?|-D(NDEBUG|_GLIBCXX_ASSERTIONS|_GLIBCXX_DEBUG)"
)
_IDLE_FLAG = lazy_pattern(r"-f(record|random-seed|diagnostics|message|ltrans|resolution|.*-map)")
_MOST_FLAGS, _LONGEST_COMMAND = 200, 1 << 16
_RUST_COMPILER = lazy_pattern(rb"/rustc/([0-9a-f]{9})[0-9a-f]{31}[/\\]")
_RUST_ASSERTION = lazy_pattern(rb"unsafe precondition\(s\) violated")
_RUST_OVERFLOW = lazy_pattern(rb"attempt to (add|subtract|multiply) with overflow")
_MOST_TEXTS = 256
_FEWEST_FUNCTIONS = 20


class _Package(Struct):
    name: str
    version: str
    kind: str = "runtime"


class _Audit(Struct):
    packages: list[_Package]


def recorded_flags(layout: Layout, data: memoryview, searches_dwarf: bool = True) -> list[str]:
    """From `-frecord-gcc-switches`, or else from DWARF. Those of all compile units are joined."""
    commands = set(_section(layout, data, ".GCC.command.line").split(b"\0")) - {b""}
    if searches_dwarf and not commands:
        with suppress(ContentError):  # damaged DWARF is an error only where its units are asked for
            commands = set(_PRODUCER.findall(debug_strings(layout, data)))
    own = (c[:_LONGEST_COMMAND] for c in commands if b"-fbuilding-libgcc" not in c)
    return sorted({flag for command in own for flag in _flags(command)})[:_MOST_FLAGS]


def _flags(command: bytes) -> Iterator[str]:
    words = command.decode(errors="replace").split()
    flags = [word for word in words if _FLAG.fullmatch(word) and not _IDLE_FLAG.match(word)]
    yield from (flag for flag in flags if not flag.startswith("-O"))
    yield from [flag for flag in flags if flag.startswith("-O")][-1:]  # the last one wins
    yield from ["-flto"] * ("GIMPLE" in words)


def audited_crates(layout: Layout, data: memoryview) -> dict[str, str] | None:
    """The list that cargo-auditable embeds. One that cannot be read is as good as none."""
    packed = _section(layout, data, ".dep-v0")
    with suppress(zlib.error, msgspec.DecodeError, UnicodeError, RecursionError):
        listed = zlib.decompressobj().decompress(packed, LONGEST_LIST)
        packages = msgspec.json.decode(listed, type=_Audit).packages
        return versions_by_crate((p.name, p.version) for p in packages if p.kind == "runtime")
    return None


def _section(layout: Layout, data: memoryview, name: str) -> bytes:
    regions = (region for region in layout.regions if region.section.endswith(name))
    return b"".join(data[region.offset : region.offset + region.size] for region in regions)


def build_signs(program: "Program", texts: "Column", is_rust: bool) -> BuildSigns:
    """`texts` are the checksums of all its texts, in order."""
    image = program.image
    spans = image.spans_of(ByteClass.RODATA) if is_rust else []
    constants = [image.data[span.offset :][: span.end - span.start] for span in spans]

    def search(pattern: re.Pattern[bytes]) -> re.Match[bytes] | None:
        return next(filter(None, map(pattern.search, constants)), None)

    compiler = search(_RUST_COMPILER)
    # A library may spell out one of these messages, whatever the settings are.
    overflows = {kind for part in constants for kind in _RUST_OVERFLOW.findall(part)}
    checks = {"debug assertions": search(_RUST_ASSERTION), "overflow checks": len(overflows) > 1}
    return BuildSigns(
        rust_compiler=compiler[1].decode() if compiler else None,
        rust_checks=[name for name, is_on in checks.items() if is_on],
        aligned_percent=aligned_percent(program),
        texts=texts[:_MOST_TEXTS].tolist(),
        text_count=len(texts),
    )


def aligned_percent(program: "Program") -> int | None:
    starts = program.table.addresses[program.is_function]
    is_telling = program.image.binary.arch in ("x86", "x86_64") and len(starts) >= _FEWEST_FUNCTIONS
    return 100 * int((starts % 16 == 0).sum()) // len(starts) if is_telling else None
