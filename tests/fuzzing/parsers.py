"""Each parser that we wrote, called as directly as it can be, with the inputs to start from.

A parser refuses its input with SizeguardError. Any other exception is a fault.
"""

import struct
import tarfile
import tempfile
from collections.abc import Callable
from contextlib import suppress
from functools import cache
from pathlib import Path
from random import Random
from typing import NamedTuple

from support.loaders import assert_loads_alike
from support.paths import FIXTURE_BIN, FIXTURES, ROOT
from support.stripping import codesigned, stripped

import sizeguard
from fuzzing import containers, file_sets, seeds
from fuzzing.commands import assert_sound
from sizeguard.errors import ContentError
from sizeguard.formats import IMAGE_KINDS, read_image
from sizeguard.formats.cuda import fatbin, kernels
from sizeguard.formats.dwarf import has_dwarf, read_compile_units, read_line_table
from sizeguard.formats.layout import Layout
from sizeguard.formats.maps import read_map
from sizeguard.formats.pdb import compile_units, lines, streams, symbols
from sizeguard.inputs.members import slices_of
from sizeguard.inputs.sniff import sniff
from sizeguard.measuring.binary import Need, Options, measure_images, sizes_only
from sizeguard.measuring.debug.maps import pairing, placed, units
from sizeguard.measuring.debug.maps import symbols as map_symbols
from sizeguard.measuring.parts import divide
from sizeguard.measuring.passes import claims, functions, golang, gpu_owners, type_info
from sizeguard.measuring.program.image import Image
from sizeguard.shrinking.stripping import STRIPPED_KINDS
from sizeguard.shrinking.stripping.rewriting import UnsafeError
from sizeguard.snapshot.model import ByteClass


class Parser(NamedTuple):
    parse: Callable[[bytes], object]
    seeds: Callable[[], list[bytes]]
    patterns: str  # for its source files, whose coverage guides the fuzzer
    has_offsets: bool = True  # so inserting a byte would spoil all that follows
    aim: tuple[ByteClass, ...] = ()  # the classes of an image that it reads
    spoil: Callable[[Random, bytes], bytes] | None = None  # a way that knows its syntax

    @property
    def files(self) -> set[str]:
        found = (ROOT.glob(f"sizeguard/{pattern}.py") for pattern in self.patterns.split())
        return {str(path) for paths in found for path in paths}


def _contents(*paths: Path) -> Callable[[], list[bytes]]:
    return lambda: [path.read_bytes() for path in paths]


def _layout(data: bytes) -> Layout:
    if (kind := sniff(data)) not in IMAGE_KINDS:
        raise ContentError("is no image")
    return read_image(kind, memoryview(data), tables=True)


def _image(data: bytes) -> Image:
    layout, view = _layout(data), memoryview(data)
    if layout.debug_only:
        raise ContentError("is a debug-only file")
    parts, spans = divide(layout, view)
    return Image(sizes_only(layout, parts, "image", None), view, layout.tables, spans)


def _references(data: bytes) -> None:
    for binary in measure_images(memoryview(data), "image", None, Options(graph=True)):
        assert_sound(binary)


def _claims(claim: claims.Pass) -> Callable[[bytes], object]:
    return lambda data: claims.claim_all(_image(data), [claim])


def read_tables(data: bytes) -> None:
    """The headers and every table of each slice, also the tables that are read on demand."""
    for _, content in slices_of(memoryview(data)):
        image = _image(bytes(content))
        if read_pointers := image.tables.read_pointers:
            for read in (
                read_pointers,
                image.tables.read_function_table,
                image.tables.read_handlers,
            ):
                image.attempt("a table", read, None)


def read_debug_file(data: bytes) -> None:
    if has_dwarf(layout := _layout(data)):
        with suppress(ContentError):
            read_line_table(layout, memoryview(data))
        read_compile_units(layout, memoryview(data))


def _line_table(data: bytes) -> None:
    options = Options(source_lines=Need.REQUIRED, infer=False)
    for binary in measure_images(memoryview(data), "image", None, options):
        assert_sound(binary)


def read_evidence(data: bytes) -> None:
    image = _image(data)
    golang.go_program(image)
    type_info.types_of(image)


@cache
def _mapped_images() -> list[tuple[Layout, memoryview]]:
    contents = (image.read_bytes() for _, image in seeds.MAPS)
    return [(_layout(content), memoryview(content)) for content in contents]


def read_names_of_map(data: bytes) -> None:
    link = read_map(memoryview(data))
    for layout, image in _mapped_images():
        if layout.format in link.formats and not (
            pairing.size_difference(link, layout) or pairing.content_difference(link, layout, image)
        ):
            map_symbols.read_symbols(names := placed.Placed(link, layout))
            units.read_units(names)


def read_pdb(data: bytes) -> None:
    streams.build_id(found := streams.Streams(memoryview(data)))
    with suppress(ContentError):
        compile_units.read_compile_units(found)
    with suppress(ContentError):
        lines.read_line_table(found)
    symbols.read_symbols(found)


def read_gpu_code(data: bytes) -> None:
    view = memoryview(data)
    with suppress(ContentError):
        list(fatbin.read_section(view, 0, len(view)))
    entries = [entry for fat in fatbin.find_embedded(view, 0, len(view)) for entry in fat.entries]
    gpu_owners.kernels_of(view, entries)


def rewrite(data: bytes) -> None:
    """A file is refused, left alone, or stripped so that it loads as before."""
    if sniff(data) not in STRIPPED_KINDS:
        raise ContentError("is no linked binary")
    try:
        new = stripped(data)
    except UnsafeError:
        return
    if new:
        assert_loads_alike(data, new)
        assert stripped(new) is None, "a second run changes it again"


def _go_seeds() -> list[bytes]:
    """Each also with the magic numbers of Go 1.18 and 1.16. The last has its strings elsewhere."""
    found = _contents(*seeds.PATHS)()
    older = [seed.replace(b"\xf1\xff\xff\xff\0\0", b"\xf0\xff\xff\xff\0\0") for seed in found]
    oldest = (seed.replace(b"\xf1\xff\xff\xff\0\0", b"\xfa\xff\xff\xff\0\0") for seed in found)
    return found + older + [seed.replace(b"inf:\x08\x02", b"inf:\x08\0") for seed in oldest]


def _fat_binary_seeds() -> list[bytes]:
    """Whole ones, and each entry unpacked, since few changes to packed bytes can be unpacked."""
    view, found = memoryview((FIXTURES / "gpu/libgpu.so").read_bytes()), []
    for fat in fatbin.find_embedded(view, 0, len(view)):
        found.append(bytes(view[fat.start : fat.end]))
        for entry in filter(kernels.has_readable_kernels, fat.entries):
            content = bytes(kernels.unpacked(view, entry))
            header = struct.pack("<H2xIQ12xI32x", entry.kind, 64, len(content), 90)
            found.append(found[0][:8] + struct.pack("<Q", 64 + len(content)) + header + content)
    return found


# The first byte of an input says what is packed around the rest, and so has sound checksums.
_WRAPPERS: tuple[Callable[[bytes], bytes], ...] = (
    bytes,
    lambda data: containers.with_tar_checksums(data, containers.tar_headers(data)),
    lambda data: containers.conda(_WRAPPERS[1](data)),
    lambda data: containers.deb(_WRAPPERS[1](data)),
    lambda data: containers.zipped({"inner": data}),
    containers.COMPRESSORS[0],
)


def _container(data: bytes) -> None:
    with tempfile.NamedTemporaryFile() as file:
        file.write(_WRAPPERS[sum(data[:1]) % len(_WRAPPERS)](data[1:]))
        file.flush()
        sizeguard.measure(file.name, symbols=False)


def _container_seeds() -> list[bytes]:
    module = seeds.MODULES[1].read_bytes()
    members = {"a.wasm": module, "é" * 60: b"x", "b.a": containers.archived({"c.o/": module})}
    tars = [
        containers.tarred(members, dialect).rstrip(b"\0") + bytes(1536)
        for dialect in (tarfile.PAX_FORMAT, tarfile.GNU_FORMAT)
    ]
    packed = [compress(data) for compress in containers.COMPRESSORS for data in (module, tars[0])]
    packed += [containers.conda(tars[0]), containers.deb(tars[0]), containers.zipped(members)]
    library = members["b.a"]
    packed += [struct.pack(">II8xII4x", 0xCAFEBABE, 1, 28, len(library)) + library]  # a fat one
    packed += _contents(*FIXTURE_BIN.glob("*.a"), *FIXTURE_BIN.glob("*.lib"))()
    return [bytes([n]) + tar for n in (1, 2, 3, 5) for tar in tars] + [
        bytes([n]) + data for n in (0, 4) for data in packed
    ]


_DATA = (ByteClass.RODATA, ByteClass.DATA, ByteClass.RELOCATIONS)
_HISTORY = "history/store history/details history/series output/views/history/[!_]*"
_LINKED_OTHERWISE = ("libsample-x86_64.dylib", "libsample-x86.so", "sample-exe", "sample-arm64.dll")
UNSTRIPPED = {
    kind: [FIXTURE_BIN / name for name in names.split()]
    for kind, names in {
        "ELF": "libsample-dwarf.so libsample-patchelf.so libsample-ppc.so libsample-x86.so",
        "Mach-O": "libsample-x86_64.dylib libsample-stabs.dylib libsample-universal2.dylib",
        "PE": "sample-mingw.dll",
    }.items()
}


def _rewriter_seeds() -> list[bytes]:
    found = _contents(*(path for paths in UNSTRIPPED.values() for path in paths))()
    return [*found, codesigned(UNSTRIPPED["Mach-O"][0].read_bytes())]


def _of_files(files: file_sets.FileSet, patterns: str) -> Parser:
    return Parser(files.parse, files.seeds, patterns, has_offsets=False, spoil=files.spoil)


def _of_fixtures(*patterns: str) -> Callable[[], list[bytes]]:
    return _contents(*sorted(path for pattern in patterns for path in FIXTURE_BIN.glob(pattern)))


PARSERS = {
    "pe": Parser(read_tables, _of_fixtures("*.dll", "*.obj"), "formats/pe/*"),
    "macho": Parser(read_tables, _of_fixtures("*.dylib", "*-macho.o"), "formats/macho/*"),
    "references": Parser(
        _references,
        _contents(
            *seeds.PATHS,
            *seeds.MODULES[:2],
            *seeds.THROWING,
            seeds.SIGNS,
            *(FIXTURE_BIN / name for name in _LINKED_OTHERWISE),
        ),
        "measuring/program/references measuring/program/machine_code measuring/program/graph"
        " measuring/program/exception_tables measuring/passes/functions measuring/passes/data"
        " formats/pointers formats/[em]*/pointers formats/pe/handlers",
        aim=(*_DATA, ByteClass.CODE, ByteClass.UNWIND, ByteClass.LINKAGE),
    ),
    "types": Parser(
        _claims(type_info.type_information),
        _contents(*seeds.PATHS),
        "measuring/passes/type_info",
        aim=_DATA,
    ),
    "go": Parser(
        _claims(functions.go_functions),
        _go_seeds,
        "measuring/passes/golang",
        aim=_DATA,
    ),
    "maps": Parser(
        read_names_of_map,
        _contents(*(link_map for link_map, _ in seeds.MAPS)),
        "formats/maps/* measuring/debug/maps/[!_]*",
        has_offsets=False,
    ),
    "lines": Parser(
        _line_table,
        _contents(FIXTURE_BIN / "libsample-dwarf.so", FIXTURE_BIN / "sample-mingw.dll"),
        "formats/dwarf/fields formats/dwarf/line_* measuring/source_lines",
        aim=(ByteClass.DEBUG,),
    ),
    "pdb": Parser(read_pdb, _contents(seeds.PDB), "formats/pdb/*"),
    "cuda": Parser(read_gpu_code, _fat_binary_seeds, "formats/cuda/*"),
    "wasm": Parser(
        read_tables, _contents(*seeds.MODULES), "formats/wasm/[cipst]* formats/wasm/re[al]*"
    ),
    "rewriters": Parser(rewrite, _rewriter_seeds, "shrinking/stripping/[!_]*"),
    "containers": Parser(
        _container,
        _container_seeds,
        "inputs/ar inputs/tars inputs/packages inputs/nesting inputs/members inputs/unread"
        " system/compression pipeline/nested_files inputs/remains inputs/zips",
    ),
    "signs": _of_files(file_sets.SIGNS, "measuring/build_signs measuring/inference/libraries"),
    "wheel": _of_files(
        file_sets.WHEEL,
        "inputs/sbom inputs/requirements budgets/checking/requirements shrinking/record"
        " measuring/waste/imported_tests",
    ),
    "shrink": Parser(
        file_sets.shrink_wheel,
        lambda: [file_sets.wheel_to_shrink()],
        "shrinking/archive shrinking/members shrinking/zip_writer shrinking/record inputs/zips",
    ),
    "installed": _of_files(file_sets.INSTALLED, "inputs/installed* shrinking/record"),
    "index": _of_files(file_sets.INDEX, "inputs/index/listing inputs/index/resolving"),
    "project": _of_files(file_sets.PROJECT, "tuning/patches tuning/project"),
    "sdist": Parser(
        lambda data: file_sets.patch_sdist(_WRAPPERS[1](data)),
        lambda: [file_sets.sdist_of(file_sets.PROJECT.files())],
        "tuning/project inputs/tars",
    ),
    "tuning": _of_files(file_sets.TUNING, "tuning/timing tuning/output snapshot/measurements"),
    "budgets": _of_files(file_sets.BUDGETS, "budgets/parsing budgets/editing/[ad]*"),
    "store": _of_files(file_sets.STORE, _HISTORY),
    "limits": _of_files(file_sets.RAISES, _HISTORY),
}
