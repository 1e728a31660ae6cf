"""Every fix and hint is for the language and the style of flags that built the binary."""

import pytest
from msgspec.structs import replace
from support.builds import build, library
from support.inferred import APP, BEFORE, LOG, stripped_library
from support.real_wheels import download

from sizeguard import advise, measure, to_json
from sizeguard.analysis.compare.binaries import map_hint
from sizeguard.snapshot.evidence import KINDS
from sizeguard.snapshot.model import ByteClass, Toolchain, UnoptimizedCode, WheelInfo
from sizeguard.toolchains import tools_of
from sizeguard.toolchains.back_ends import BACK_ENDS
from sizeguard.toolchains.languages import LANGUAGES, language_of

RUSTC = Toolchain("GCC: 12.2.0; rustc version 1.83.0")
LLD = Toolchain(linker="linker 14.0")
RUST_NAME = "_ZN3app4main17h0123456789abcdefE"


def fixes(binary, artifact=None):
    """As if it were unoptimized. Without an artifact, it is a lone file."""
    slow_code = UnoptimizedCode(count=1000, size=binary.classes[ByteClass.CODE], overhead=0)
    snapshot = build(binary := replace(binary, unoptimized=slow_code))
    if artifact:
        snapshot = replace(snapshot, artifacts=[replace(artifact, binaries=[binary])])
    return {item.rule: item.fix for item in advise(snapshot).findings}


@pytest.mark.parametrize(
    ("export", "fields", "language"),
    [
        ("f", {}, "c"),
        ("f", {"toolchain": RUSTC}, "rust"),
        ("f", {"format": "macho", "evidence": [APP]}, "rust"),
        (RUST_NAME, {}, "rust"),
        ("_ZN3app1fEv", {"toolchain": RUSTC, "evidence": [APP]}, "c"),
        ("?f@app@@YAXXZ", {"format": "pe", "evidence": [APP]}, "c"),
        ("f", {"format": "pe", "evidence": [LOG, APP]}, "go"),
    ],
)
def test_the_hint_and_the_fix_agree_on_the_language(export, fields, language):
    binary = replace(library({export: 50_000}, exports=[export]), **fields)
    assert language_of(binary).name == language
    hint, fix = map_hint(binary), fixes(binary)["unoptimized"]
    assert ("-Clink-arg" in (hint or "")) == ("cargo" in fix) == (language == "rust")
    assert (hint is None) == ("CGO_CFLAGS" in fix) == (language == "go")


@pytest.mark.parametrize(
    ("needs", "optimize", "map_flag"),
    [("libc++.dll", "`-O2`", "-Wl,-Map=FILE"), ("VCRUNTIME140.dll", "`/O2`", "/MAP")],
)
def test_a_dll_from_lld_gets_the_flags_of_its_runtime(needs, optimize, map_flag):
    binary = library({"f": 50_000}, format="pe", toolchain=LLD, dependencies=[needs])
    assert optimize in fixes(binary)["unoptimized"]
    assert map_hint(binary).endswith(f" {map_flag}")


def test_a_snapshot_of_rust_stays_rust_without_inference(tmp_path):
    saved = tmp_path / "saved.json"
    saved.write_bytes(to_json(build(stripped_library(BEFORE, format="macho"))))
    (binary,) = measure(saved, infer=False).artifacts[0].binaries
    assert not binary.inferred_size
    assert not any(found.owner for found in binary.evidence)
    assert tools_of(binary).map_flag == "-Clink-arg=-Wl,-map,FILE"


@pytest.mark.parametrize(("path", "language"), [("p/x.so", "rust"), ("p.libs/libz.so", "c")])
def test_maturin_builds_rust_but_bundles_anything(path, language):
    binary = replace(library({"f": 100}), path=path)
    artifact = replace(build(binary).artifacts[0], wheel=WheelInfo("p", "1", [], "maturin"))
    assert tools_of(binary, artifact).language.name == language


def test_the_other_tables_name_only_languages_that_have_a_row():
    named = {name for row in BACK_ENDS for name in (row.language, *row.settings)}
    named |= {kind.language for kind in KINDS.values()} - {"", "c++"}  # C++ takes C's row
    assert named == {language.name for language in LANGUAGES}


@pytest.mark.slow
@pytest.mark.parametrize("infer", [True, False])
@pytest.mark.parametrize(
    ("requirement", "platform"),
    [("tiktoken==0.8.0", "win_amd64"), ("pydantic-core==2.27.2", "macosx_11_0_arm64")],
)
def test_a_stripped_rust_wheel_is_known_as_rust(requirement, platform, infer):
    (binary,) = measure(download(requirement, platform), infer=infer).artifacts[0].binaries
    assert not binary.has_all_names
    assert "-Clink-arg=" in map_hint(binary)
    assert "cargo build --release" in fixes(binary)["unoptimized"]


@pytest.mark.slow
def test_rust_without_panic_locations_is_known_by_its_back_end():
    (artifact,) = measure(download("orjson==3.10.15", "win_amd64")).artifacts
    (binary,) = artifact.binaries
    assert language_of(binary).name == "c"
    assert "maturin build --release" in fixes(binary, artifact)["unoptimized"]
