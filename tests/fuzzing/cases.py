"""Make one spoiled input from the fixtures. A seed and a number decide which."""

import re
import struct
import tarfile
import zipfile
from collections.abc import Callable
from contextlib import suppress
from functools import cache
from pathlib import Path
from random import Random
from typing import Literal, NamedTuple

from support.paths import DEMO_BUDGETS, DEMO_WHEEL, FIXTURE_BIN, FIXTURES, ROOT
from support.stripping import codesigned

import sizeguard
from fuzzing import containers, file_sets, parsers, seeds
from fuzzing.mutations import mutate_bytes, mutate_json, mutate_text
from sizeguard.formats import IMAGE_KINDS, read_image
from sizeguard.formats.cuda.fatbin import find_embedded
from sizeguard.inputs import ar
from sizeguard.inputs.members import slices_of
from sizeguard.inputs.sniff import HEAD_SIZE, sniff
from sizeguard.snapshot.model import ByteClass

_SAVED = ROOT / "tests/data"
_DSYM = FIXTURE_BIN / "libsample.dylib.dSYM/Contents/Resources/DWARF/libsample-stabs.dylib"
_DEBUG_FILES = (
    (FIXTURE_BIN / "libsample.so.debug", FIXTURE_BIN / "libsample-stripped.so"),
    (_DSYM, FIXTURE_BIN / "libsample-stabs.dylib"),
)
_WITH_DWARF = ("libsample-dwarf.so", "libsample-zdebug.so", "sample-mingw.dll")
_SMALL = ("libdep.so", "libsample-rust-v0.so", "sample-forwarded.dll", "libsample-x86_64.dylib")
_METADATA = {
    "pkg-1.0.dist-info/WHEEL": b"Generator: setuptools (75.1.0)\nTag: py3-none-any\n",
    "pkg/tests/test_a.py": b"pass\n" * 99,
    "pkg/" + "é" * 60 + ".txt": b"x",
}
_MEASUREMENTS = (
    b'[{"name": "parse", "unit": "ms", "value": 1.5}, {"name": "rss", "value": "12"}]',
    b'{"benchmarks": [{"name": "a", "real_time": 2.5, "time_unit": "ns"},'
    b' {"name": "a", "real_time": 3}, {"run_name": "b", "aggregate_name": "median",'
    b' "real_time": 4}]}',
)


class Case(NamedTuple):
    name: str
    content: bytes
    original: Path  # what it is compared with, or lends its names to
    # Files are read only by their family, which then does all that the commands do.
    role: Literal["artifact", "debug file", "result", "budgets", "measurements", "files"] = (
        "artifact"
    )


class Family(NamedTuple):
    weight: int
    make: Callable[[Random], Case]
    read: Callable[[bytes], object] | None = None  # the quick way, if it needs no file


def make_case(seed: int, number: int) -> tuple[str, Case]:
    random = Random(f"{seed}:{number}")
    (family,) = random.choices(list(FAMILIES), [kind.weight for kind in FAMILIES.values()])
    return family, FAMILIES[family].make(random)


_content = cache(Path.read_bytes)


@cache
def _fixtures(*kinds: str) -> list[Path]:
    files = sorted(p for p in FIXTURE_BIN.iterdir() if p.is_file() and p.suffix != ".debug")
    return [path for path in files if sniff(_content(path)[:HEAD_SIZE]) in kinds]


@cache
def _structures(path: Path, only: ByteClass | None = None) -> list[range]:
    data = _content(path)
    found = [] if only else [range(64)]
    if sniff(data[:HEAD_SIZE]) == "ar":
        found += [range(end.end() - 60, end.end() + 8) for end in re.finditer(b"`\n", data)]
        images = [content for _, content in ar.members(memoryview(data))]
    else:
        images = [content for _, content in slices_of(memoryview(data))]
    for image in images:
        start, kind = data.index(image), sniff(bytes(image[:HEAD_SIZE]))
        for region in read_image(kind, image, tables=False).regions if kind in IMAGE_KINDS else ():
            if region.size and only in (None, region.kind) and region.kind is not ByteClass.CODE:
                place = range(start + region.offset, start + region.offset + region.size)
                found += [place] * (6 if region.kind is ByteClass.HEADERS else 1)
    return [place for place in found if place.stop <= len(data)]


def _spoiled(random: Random, path: Path, only: ByteClass | None = None) -> Case:
    return Case(path.name, mutate_bytes(random, _content(path), _structures(path, only)), path)


def _of_kind(*kinds: str) -> Callable[[Random], Case]:
    return lambda random: _spoiled(random, random.choice(_fixtures(*kinds)))


def _unstripped(kind: str) -> Callable[[Random], Case]:
    return lambda random: _spoiled(random, random.choice(parsers.UNSTRIPPED[kind]))


def _signed(random: Random) -> Case:
    """Any change to a signed file spoils its signature, so this one is signed afterwards."""
    case = _spoiled(random, parsers.UNSTRIPPED["Mach-O"][0])
    if random.random() < 0.3:
        data = codesigned(_content(case.original))
        start = data.index(b"\xfa\xde\x0c\xc0")
        return case._replace(content=mutate_bytes(random, data, [range(start, start + 900)]))
    if case.content[:24] == _content(case.original)[:24]:
        with suppress(AssertionError, IndexError, ValueError, struct.error):  # past signing
            return case._replace(content=codesigned(case.content))
    return case


def _evidence(random: Random) -> Case:
    only = random.choice((None, ByteClass.RODATA, ByteClass.DATA, ByteClass.RELOCATIONS))
    return _spoiled(random, random.choice([*seeds.PATHS, *seeds.WASTEFUL, seeds.SIGNS]), only)


def _exception_tables(random: Random) -> Case:
    return _spoiled(random, random.choice(seeds.THROWING))


def _module(random: Random) -> Case:
    return _spoiled(random, random.choice(seeds.MODULES))


@cache
def _gpu_places(path: Path) -> list[range]:
    view = memoryview(_content(path))
    found = list(find_embedded(view, 0, len(view)))
    places = [range(fat.start, fat.start + 16) for fat in found]
    for entry in (entry for fat in found for entry in fat.entries):
        places += [range(entry.start, entry.payload.start), entry.payload]
    return places


def _gpu_code(random: Random) -> Case:
    path = FIXTURES / "gpu" / random.choice(("libgpu-old.so", "libgpu.so", "gpu.dll"))
    return Case(path.name, mutate_bytes(random, _content(path), _gpu_places(path)), path)


def _dwarf(random: Random) -> Case:
    return _spoiled(random, FIXTURE_BIN / random.choice(_WITH_DWARF), ByteClass.DEBUG)


def _debug_file(random: Random) -> Case:
    path, binary = random.choice(_DEBUG_FILES)
    return Case("spoiled.debug", _spoiled(random, path).content, binary, "debug file")


def _linker_map(random: Random) -> Case:
    path, image = random.choice(seeds.MAPS)
    mutate = random.choice((mutate_bytes, mutate_text))
    return Case("spoiled.map", mutate(random, _content(path)), image, "debug file")


@cache
def _pdb_places() -> list[range]:
    data = _content(seeds.PDB)
    blocks = ((at, data[at : at + 4096].rstrip(b"\0\xff")) for at in range(0, len(data), 4096))
    return [range(at, at + len(content)) for at, content in blocks if content]


def _pdb(random: Random) -> Case:
    content = mutate_bytes(random, _content(seeds.PDB), _pdb_places())
    return Case("spoiled.pdb", content, seeds.PDB_IMAGE, "debug file")


@cache
def _packed(pack: Callable[[dict[str, bytes], int], bytes], name: str, how: int) -> bytes:
    return pack({name: (FIXTURE_BIN / name).read_bytes(), **_METADATA}, how)


def _zip(random: Random) -> Case:
    how = random.choice((zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED, zipfile.ZIP_BZIP2))
    data = _packed(containers.zipped, binary := random.choice(_SMALL), how)
    content = mutate_bytes(random, data, containers.zip_headers(data))
    return Case(random.choice(("pkg.zip", DEMO_WHEEL.name)), content, FIXTURE_BIN / binary)


def _sound_zip(random: Random) -> Case:
    inner = _spoiled(random, random.choice(_fixtures("elf", "macho", "fat", "pe", "ar")))
    content = containers.zipped({inner.name: inner.content, **_METADATA})
    return Case(DEMO_WHEEL.name, content, inner.original)


def _tar(random: Random) -> Case:
    dialect = random.choice((tarfile.PAX_FORMAT, tarfile.GNU_FORMAT))
    data = _packed(containers.tarred, binary := random.choice(_SMALL), dialect)
    headers = containers.tar_headers(data)
    changed = bytearray(data)
    at = random.choice(headers)
    if (roll := random.random()) < 0.3:
        changed[at + 156] = random.choice(b"0125LKSxgX")  # the member's type
    elif roll < 0.5:
        changed[at + 124 : at + 136] = random.choice(
            (b"7" * 12, b"\xff" * 12, b"\xff" * 10 + b"\xfe\0", b"\x80" * 12, b"-0000001000\0")
        )
    if roll > 0.5 or random.random() < 0.5:
        places = [range(at + start, at + start + 100) for at in headers for start in (0, 100, 512)]
        changed[:] = mutate_bytes(random, bytes(changed), places)
    return Case("pkg.tar", containers.with_tar_checksums(changed, headers), FIXTURE_BIN / binary)


def _compressed_tar(random: Random) -> Case:
    case = _tar(random)
    content = random.choice(containers.COMPRESSORS)(case.content)
    if random.random() < 0.5:
        content = mutate_bytes(random, content)
    return Case("pkg.tgz", content, case.original)


def _package(random: Random) -> Case:
    case = _tar(random)
    pack = random.choice((containers.conda, containers.deb))
    content = pack(case.content)
    if random.random() < 0.5:
        content = mutate_bytes(random, content, [range(200), *containers.zip_headers(content)])
    return Case(f"pkg.{pack.__name__}", content, case.original)


def _compressed_binary(random: Random) -> Case:
    case = _spoiled(random, FIXTURE_BIN / random.choice((*_SMALL, "libsample.a")))
    content = random.choice(containers.COMPRESSORS)(case.content)
    if random.random() < 0.5:
        content = mutate_bytes(random, content)
    return Case(f"{case.name}.gz", content, case.original)


def _nested(random: Random) -> Case:
    make = random.choice((_zip, _compressed_tar, _package, _compressed_binary, _of_kind("ar")))
    inner = make(random)
    content = containers.zipped({inner.name: inner.content, **_METADATA})
    if random.random() < 0.2:
        content = mutate_bytes(random, content)
    return Case(DEMO_WHEEL.name, content, inner.original)


@cache
def _snapshot_of(path: Path) -> bytes:
    return sizeguard.to_json(sizeguard.measure(path, compile_units=True))


@cache
def _saved(*names: str) -> list[Path]:
    """By every release."""
    return sorted(path for name in names for path in _SAVED.glob(f"schema-*/{name}"))


def _snapshot(random: Random) -> Case:
    path = random.choice((*_saved("snapshot.json"), *(FIXTURE_BIN / n for n in _WITH_DWARF)))
    return Case("snapshot.json", mutate_json(random, _snapshot_of(path)), path)


def _result(random: Random) -> Case:
    path = random.choice(_saved("result.json", "check.json"))
    return Case(path.name, mutate_json(random, _content(path)), path, "result")


def _budgets(random: Random) -> Case:
    path = random.choice((DEMO_BUDGETS, *_saved("budgets.toml")))
    built = next(path.parent.glob("snapshot.json"), DEMO_WHEEL)
    return Case("budgets.toml", mutate_text(random, _content(path)), built, "budgets")


def _measurements(random: Random) -> Case:
    content = mutate_text(random, random.choice(_MEASUREMENTS))
    return Case("figures.json", content, FIXTURE_BIN / "libdep.so", "measurements")


def _wheel_to_shrink(random: Random) -> Case:
    data = file_sets.wheel_to_shrink()
    return Case("p.whl", mutate_bytes(random, data, containers.zip_headers(data)), ROOT, "files")


def _sdist(random: Random) -> Case:
    headers = containers.tar_headers(data := file_sets.sdist_of(file_sets.PROJECT.files()))
    places = [range(at + start, at + start + 60) for at in headers for start in (0, 100)]
    content = containers.with_tar_checksums(mutate_bytes(random, data, places), headers)
    return Case("p.tar", content, ROOT, "files")


def _one_of(weight: int, files: file_sets.FileSet) -> Family:
    def make(random: Random) -> Case:
        return Case("file", files.spoil(random, random.choice(files.seeds())), ROOT, "files")

    return Family(weight, make, files.parse)


FAMILIES = {
    "ELF": Family(17, _of_kind("elf"), parsers.read_tables),
    "Mach-O": Family(15, _of_kind("macho"), parsers.read_tables),
    "fat Mach-O": Family(1, _of_kind("fat"), parsers.read_tables),
    "PE and COFF": Family(17, _of_kind("pe", "coff"), parsers.read_tables),
    "run-time evidence": Family(5, _evidence, parsers.read_evidence),
    "exception tables": Family(2, _exception_tables, parsers.read_tables),
    "WebAssembly": Family(14, _module, parsers.read_tables),
    "GPU code": Family(8, _gpu_code, parsers.read_gpu_code),
    "ELF to strip": Family(3, _unstripped("ELF"), parsers.rewrite),
    "Mach-O to strip": Family(2, _unstripped("Mach-O"), parsers.rewrite),
    "signed Mach-O to strip": Family(2, _signed, parsers.rewrite),
    "PE to strip": Family(3, _unstripped("PE"), parsers.rewrite),
    "static library": Family(3, _of_kind("ar")),
    "DWARF": Family(2, _dwarf, parsers.read_debug_file),
    "debug file": Family(2, _debug_file, parsers.read_debug_file),
    "linker map": Family(6, _linker_map, parsers.read_names_of_map),
    "PDB": Family(5, _pdb, parsers.read_pdb),
    "zip": Family(6, _zip),
    "binary in a sound zip": Family(1, _sound_zip),
    "tar": Family(4, _tar),
    "compressed tar": Family(2, _compressed_tar),
    "conda and Debian": Family(2, _package),
    "compressed binary": Family(2, _compressed_binary),
    "nested archive": Family(2, _nested),
    "snapshot": Family(2, _snapshot),
    "check result": Family(3, _result),
    "budgets": Family(3, _budgets),
    "measurements": Family(1, _measurements),
    "build signs": _one_of(1, file_sets.SIGNS),
    "metadata of a wheel": _one_of(1, file_sets.WHEEL),
    "wheel to shrink": Family(2, _wheel_to_shrink, file_sets.shrink_wheel),
    "installed folder": _one_of(1, file_sets.INSTALLED),
    "index and requirements": _one_of(2, file_sets.INDEX),
    "sdist to tune": Family(1, _sdist, file_sets.patch_sdist),
    "build files": _one_of(2, file_sets.PROJECT),
    "benchmark and tune.json": _one_of(1, file_sets.TUNING),
    "store with owners": _one_of(1, file_sets.STORE),
    "store with limits": _one_of(1, file_sets.RAISES),
}
