import pytest
from support.paths import FIXTURE_BIN
from support.wheels import make_wheel

from sizeguard import diff, measure

SMALL, LARGE = ((FIXTURE_BIN / name).read_bytes() for name in ("libdep.so", "libsample.so"))


def compared(tmp_path, old, new):
    before = make_wheel(tmp_path / "pkg-1.0-cp311-cp311-linux_x86_64.whl", old)
    after = make_wheel(tmp_path / "pkg-1.1-cp312-abi3-linux_x86_64.whl", new)
    (artifact,) = diff(measure(before), measure(after)).artifacts
    return artifact


@pytest.mark.parametrize(
    ("old", "new"),
    [
        ("pkg.libs/libz-1a2b3c4d.so.1.2", "pkg.libs/libz-9f8e7d6c.so.1.3"),
        ("pkg/libarrow.so.1700", "pkg/libarrow.so.1801"),
        ("pkg/libarrow.1700.dylib", "pkg/libarrow.1801.dylib"),
        ("pkg/_x.cpython-311-x86_64-linux-gnu.so", "pkg/_x.abi3.so"),
        ("pkg/_x.cp311-win_amd64.pyd", "pkg/_x.pyd"),
        ("l/libblas-r0-41284840.3.18.so", "l/libblas-r0-23e5df77.3.21.dev.so"),
        (f"l/msvcp140-{'a1' * 16}.dll", f"l/msvcp140-{'b2' * 16}.dll"),
        ("pkg-1.0.data/scripts/tool", "pkg-1.1.data/scripts/tool"),
        ("pkg/libx.so", "pkg/lib/libx.so"),
    ],
)
def test_a_library_is_followed_across_releases(tmp_path, old, new):
    (binary,) = compared(tmp_path, {old: SMALL}, {new: LARGE}).binaries
    assert (binary.old_path, binary.path, binary.status) == (old, new, "changed")


@pytest.mark.parametrize(
    ("old", "new"),
    [
        ("libpng12.so.0", "libpng16.so.16"),
        ("sha256.abi3.so", "sha512.abi3.so"),
        ("a-256.so", "a-512.so"),
    ],
)
def test_digits_in_a_name_tell_libraries_apart(tmp_path, old, new):
    binaries = compared(tmp_path, {old: SMALL}, {new: LARGE}).binaries
    assert {(b.path, b.status) for b in binaries} == {(old, "removed"), (new, "added")}


def test_a_renamed_dist_info_hides_nothing_and_adds_nothing(tmp_path):
    old = {"pkg-1.0.dist-info/WHEEL": b"w", "pkg-1.0.dist-info/RECORD": b"r", "data/gone": b"123"}
    new = {"pkg-1.1.dist-info/WHEEL": b"w", "pkg-1.1.dist-info/RECORD": b"rr"}
    artifact = compared(tmp_path, old, new)
    assert [(m.path, m.status, m.delta) for m in artifact.members] == [
        ("data/gone", "removed", -3),
        ("pkg-1.1.dist-info/RECORD", "changed", 1),
    ]


def test_folders_pair_by_platform_then_python(tmp_path):
    old = ["cp311-cp311-manylinux2014_x86_64", "cp312-cp312-manylinux2014_x86_64", "py3-none-win32"]
    new = ["cp312-cp312-manylinux_2_28_x86_64", "cp313-cp313-manylinux_2_28_x86_64"]
    new.append("cp312-cp312-musllinux_1_2_x86_64")
    for folder, version, tags in (("old", 1, old), ("new", 2, new)):
        for tag in tags:
            make_wheel(tmp_path / folder / f"p-{version}-{tag}.whl", {"a": b"x" * version})
    result = diff(measure(tmp_path / "old"), measure(tmp_path / "new"))
    assert {
        (a.old_name and a.old_name[4:-4], a.name[4:-4], a.status) for a in result.artifacts
    } == {
        (old[1], new[0], "changed"),
        (old[0], new[1], "changed"),
        (None, old[2], "removed"),
        (None, new[2], "added"),
    }


def test_slices_pair_by_architecture():
    thin, fat = (measure(FIXTURE_BIN / f"libsample{end}.dylib") for end in ("", "-universal2"))
    statuses = {b.arch: b.status for b in diff(thin, fat).artifacts[0].binaries}
    assert statuses == {"aarch64": "unchanged", "x86_64": "added"}
