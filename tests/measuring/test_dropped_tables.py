"""A damaged table that only gives owners is dropped. No rule that needs it can pass."""

import struct
from typing import NamedTuple

import pytest
from fuzzing.seeds import MODULES, PATHS
from support import wasm
from support.paths import FIXTURE_BIN
from support.programs import binary_of

import sizeguard as api
from sizeguard.errors import InputError
from sizeguard.formats.elf import image as elf
from sizeguard.formats.macho import image as macho
from sizeguard.formats.macho.commands import Blob
from sizeguard.formats.pe import image as pe
from sizeguard.formats.pe.image import Directory
from sizeguard.formats.wasm.image import Image as Module

FAR, ENDLESS = struct.pack("<I", 0x7FFFFFF0), b"\xff" * 11
DLL, MINGW = FIXTURE_BIN / "sample.dll", FIXTURE_BIN / "sample-mingw.dll"
DYLIB, SECTIONLESS = FIXTURE_BIN / "libsample.dylib", FIXTURE_BIN / "libsample-no-sections.so"
STATIC = MODULES[1]
CLASS, BYTES, NAMES = "max.classes.unwind", "max.buckets.other.bytes", "symbols.deny"
HEAD = '[[budget]]\nname = "b"\nbinary = "*"\n'
BUDGET = f"""{HEAD}
max.file_size = "1 MiB"
max.buckets.other.exports = 1000
exports.deny = ["absent"]
{CLASS} = "1 MiB"
{BYTES} = "1 MiB"
{NAMES} = ["absent"]
"""


def pe_entry(which, field):
    """The address (0) or size (4) of a data directory."""

    def find(data):
        image = pe.Image(data)
        return image.coff.optional_header.start + 80 + 4 * image.pointer_size + 8 * which + field

    return find


def pe_table(which, offset):
    def find(data):
        image = pe.Image(data)
        section = image.section_at(rva := image.directory(which).start)
        return section.offset + rva - section.address + offset

    return find


def macho_blob(which):
    return lambda data: macho.Image(data).blobs[which].start


def macho_section(name, offset):
    return lambda data: macho.Image(data).section(name).offset + offset


def chained_fixups_size(data):
    place = macho.Image(data).blobs[Blob.CHAINED_FIXUPS]
    return bytes(data).index(struct.pack("<II", place.start, len(place))) + 4


def elf_section(name, offset=0):
    return lambda data: elf.Image(data).named(name).sh_offset + offset


def elf_relocated_section(data):
    image = elf.Image(data)
    row = image.sections.index(image.of_type(elf.SHT_RELA)[0])
    return image.header.e_shoff + row * image.header.e_shentsize + 44


def elf_frames_pointer(data):
    return elf.Image(data).segments_of(elf.PT_GNU_EH_FRAME)[0].p_offset + 4


def elf_relocations_size(data):
    (dynamic,) = elf.Image(data).segments_of(elf.PT_DYNAMIC)
    entries = range(dynamic.p_offset, dynamic.p_offset + dynamic.p_filesz, 16)
    return next(at for at in entries if struct.unpack_from("<Q", data, at) == (8,)) + 8


def wasm_section(name, offset=0):
    return lambda data: next(s for s in Module(data).sections if s.name == name).start + offset


def wasm_function_names(data):
    return dict(Module(data).cursor("name", custom=True).subsections())[1].position


class Damage(NamedTuple):
    path: object
    find: object
    content: bytes
    table: str  # as the note names it
    errors: tuple = ()  # the rules that need it

    def copy(self, folder):
        data = bytearray(self.path.read_bytes())
        at = self.find(memoryview(bytes(data)))
        data[at : at + len(self.content)] = self.content
        (folder / self.path.name).write_bytes(data)
        return folder / self.path.name


UNWIND, RELOCATIONS = "its unwind table", "its table of relocations"
PDATA, RELOC, DEBUG = Directory.EXCEPTIONS, Directory.BASE_RELOCATIONS, Directory.DEBUG
DAMAGE = {
    "pdata": Damage(DLL, pe_entry(PDATA, 4), FAR, UNWIND, (CLASS, BYTES)),
    "xdata": Damage(DLL, pe_table(PDATA, 8), FAR, UNWIND, (CLASS, BYTES)),
    "mingw-xdata": Damage(MINGW, pe_table(PDATA, 8), FAR, UNWIND, (CLASS, BYTES)),
    "reloc-block": Damage(DLL, pe_table(RELOC, 4), FAR, RELOCATIONS),
    "reloc": Damage(DLL, pe_entry(RELOC, 4), FAR, RELOCATIONS, (CLASS,)),
    "debug-directory": Damage(DLL, pe_entry(DEBUG, 4), FAR, "its debug directory", (CLASS,)),
    "debug-record": Damage(DLL, pe_table(DEBUG, 16), FAR * 2, "a debug record", (CLASS,)),
    "function-starts": Damage(
        DYLIB, macho_blob(Blob.FUNCTION_STARTS), ENDLESS, "its table of function starts", (BYTES,)
    ),
    "compact-unwind": Damage(
        DYLIB, macho_section("__TEXT,__unwind_info", 20), FAR, "its compact unwind table"
    ),
    "macho-frames": Damage(
        FIXTURE_BIN / "libsample-x86_64.dylib", macho_section("__TEXT,__eh_frame", 0), FAR, UNWIND
    ),
    "rebases": Damage(DYLIB, macho_blob(Blob.REBASE), b"\xf0", RELOCATIONS),
    "chained-fixups": Damage(PATHS[2], chained_fixups_size, b"\4\0\0\0", RELOCATIONS, (CLASS,)),
    "frames-of-sized-exports": Damage(
        FIXTURE_BIN / "libsample-stripped.so", elf_section(".eh_frame"), FAR, UNWIND
    ),
    "object-relocations": Damage(
        FIXTURE_BIN / "sample-elf.o", elf_relocated_section, FAR, RELOCATIONS
    ),
    "sectionless-frames": Damage(SECTIONLESS, elf_frames_pointer, FAR, UNWIND, (CLASS,)),
    "sectionless-relocations": Damage(
        SECTIONLESS, elf_relocations_size, FAR, RELOCATIONS, (CLASS,)
    ),
    "name": Damage(STATIC, wasm_section("name", 1), ENDLESS, "its name section", (BYTES, NAMES)),
    "too-few-names": Damage(STATIC, wasm_function_names, b"\1", "its name section", (BYTES, NAMES)),
    "producers": Damage(STATIC, wasm_section("producers"), b"\x7f", "its producers section"),
}


@pytest.fixture
def findings(tmp_path):
    def findings(snapshot, text=BUDGET, **options):
        (tmp_path / "budgets.toml").write_text(text)
        result = api.check(snapshot, api.load_budgets(tmp_path / "budgets.toml"), **options)
        return {finding.rule: finding for finding in result.findings}

    return findings


@pytest.mark.parametrize("damage", DAMAGE.values(), ids=DAMAGE)
def test_the_measurement_stands_and_each_rule_is_an_error_or_as_before(damage, tmp_path, findings):
    assert_dropped(damage, tmp_path, findings)


@pytest.mark.slow
def test_a_library_with_versions_and_a_function_without_a_size(tmp_path, findings):
    (folder := tmp_path / "sound").mkdir()
    (source := folder / "a.c").write_text('#include <stdio.h>\nint f(void) { return puts("a"); }')
    wasm.tool("gcc", "-shared", "-fPIC", source, "-o", path := folder / "a.so")  # with `_init`
    for damage in (
        Damage(path, elf_section(".eh_frame"), FAR, UNWIND, (BYTES, NAMES)),
        Damage(path, elf_section(".gnu.version_r", 8), FAR, "its table of versions"),
    ):
        assert_dropped(damage, tmp_path, findings)


def test_a_module_that_exports_data_through_damaged_globals(tmp_path, findings):
    globals_, exports = b"\6\6\1\x7f\0\x41\0\x0b", b"\7\5\1\1g\3\0"
    (folder := tmp_path / "sound").mkdir()
    (path := folder / "m.wasm").write_bytes(b"\0asm\1\0\0\0" + globals_ + exports)
    damage = Damage(path, wasm_section("global"), b"\x7f", "its global section")
    assert_dropped(damage, tmp_path, findings)


def assert_dropped(damage, folder, findings):
    sound, spoiled = api.measure(damage.path), api.measure(damage.copy(folder))
    (before,), (after,) = (snapshot.artifacts[0].binaries for snapshot in (sound, spoiled))
    assert not before.notes
    assert after.notes[0].startswith(f"{damage.table} could not be read")
    assert after.metrics == before.metrics
    assert sum(row.size for row in after.groups) == after.metrics.file_size
    expected, found = findings(sound), findings(spoiled)
    for rule in damage.errors:
        # Even the sound module has data that it does not name, and the DLL is stripped.
        lacks_names = (damage.path, rule) in ((STATIC, NAMES), (DLL, BYTES))
        assert expected.pop(rule).status == ("error" if lacks_names else "pass")
        assert (found[rule].status, found.pop(rule).reason) == ("error", "table_unreadable")
    if NAMES in expected and expected[NAMES].status == "error":  # stripped, so either reason
        assert found.pop(NAMES).status == expected.pop(NAMES).status
    assert found == expected
    assert CLASS in damage.errors or after.classes == before.classes
    assert BYTES in damage.errors or after.buckets == before.buckets


@pytest.mark.parametrize("name", [name for name, case in DAMAGE.items() if CLASS in case.errors])
def test_sizes_alone_show_that_classes_are_unknown(name, tmp_path):
    assert binary_of(DAMAGE[name].copy(tmp_path), symbols=False).unknown == ("classes",)


def test_growth_since_a_damaged_baseline_is_an_error(tmp_path, findings):
    text = HEAD + "max_growth.classes.unwind = 9000\nmax_growth.file_size = 0"
    base = api.measure(DAMAGE["xdata"].copy(tmp_path))
    found = findings(api.measure(DLL), text, base=base)
    assert [(finding.status, finding.reason) for finding in found.values()] == [
        ("error", "baseline_unreadable"),
        ("pass", None),
    ]


def test_the_command_warns_and_a_saved_snapshot_keeps_what_is_unknown(tmp_path, sizeguard):
    saved, path = tmp_path / "saved.json", DAMAGE["xdata"].copy(tmp_path)
    report = sizeguard("report", path, "--format", "json", "-o", saved, cwd=tmp_path)
    assert report.code == 0
    assert "in sample.dll, its unwind table could not be read" in report.err
    (tmp_path / "b.toml").write_text(f'{HEAD}{BYTES} = "1 MiB"')
    result = sizeguard("check", saved, "--budgets", "b.toml", cwd=tmp_path)
    assert result.code == 2
    assert "a table that it depends on could not be read" in result.err


@pytest.mark.slow
def test_without_boundaries_a_table_with_no_local_names_proves_no_list(tmp_path, findings):
    """`strip -x` shows only by functions that have an unwind record and no name."""
    wasm.tool("llvm-strip", "-x", MINGW, "-o", partly := tmp_path / "partly.dll")
    (folder := tmp_path / "damaged").mkdir()
    snapshot = api.measure(DAMAGE["xdata"]._replace(path=partly).copy(folder))
    assert findings(snapshot)[NAMES].reason == "table_unreadable"


def test_a_debug_file_makes_up_for_dropped_names_unless_its_own_are_damaged(tmp_path, findings):
    damaged, sound = DAMAGE["name"].copy(tmp_path), tmp_path / "sound.wasm"
    build_id = wasm.custom_section("build_id", b"\4\xde\xad\xbe\xef")
    sound.write_bytes(STATIC.read_bytes() + build_id)
    damaged.write_bytes(damaged.read_bytes() + build_id)
    found = findings(api.measure(damaged, debug_files=[sound]))
    assert "not its variables" in found.pop(NAMES).note
    assert {finding.status for finding in found.values()} == {"pass"}
    with pytest.raises(InputError, match=r"debug file .* its names cannot be read"):
        api.measure(damaged, debug_files=[damaged])


def test_a_denied_export_still_fails_without_the_name_section(tmp_path, findings):
    snapshot = api.measure(DAMAGE["name"].copy(tmp_path))
    assert findings(snapshot, BUDGET.replace("absent", "run"))[NAMES].offenders == ["run"]


def test_a_debug_record_beyond_the_file_shows_that_it_is_cut_short(tmp_path):
    path = Damage(DLL, pe_table(DEBUG, 16), FAR + bytes(4) + FAR, "").copy(tmp_path)
    with pytest.raises(InputError, match="is cut short: a debug record"):
        api.measure(path)


def test_a_name_section_past_a_limit_is_not_taken_for_damaged(tmp_path, monkeypatch):
    names = b"\1\x13\x09" + bytes(18)
    (path := tmp_path / "m.wasm").write_bytes(b"\0asm\1\0\0\0" + wasm.custom_section("name", names))
    assert not binary_of(path).notes
    monkeypatch.setenv("SIZEGUARD_MAX_MODULE_ENTRIES", "8")
    with pytest.raises(InputError, match="the limit is 8"):
        api.measure(path)
