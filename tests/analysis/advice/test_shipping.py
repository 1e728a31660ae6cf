"""Files that need not ship: where each rule fires, and where it must not."""

import json
import subprocess
from glob import glob

import pytest
from support import real_wheels
from support.in_process import run
from support.paths import FIXTURE_BIN
from support.wheels import make_wheel

from sizeguard import advise, measure

LINUX = "p-1-cp312-cp312-linux_x86_64.whl"
TEXT = b"x = 1\n" * 1000
LIBRARY = (FIXTURE_BIN / "libsample.so").read_bytes()
OTHER = (FIXTURE_BIN / "libdep.so").read_bytes()
METADATA = {"p-1.dist-info/WHEEL": b"Generator: scikit-build-core 1.0\n"}


@pytest.fixture
def advised(tmp_path):
    def advised(members, rule=None, name=LINUX, **options):
        snapshot = measure(make_wheel(tmp_path / name, members | METADATA))
        result = advise(snapshot, **options)
        assert result.total <= snapshot.artifacts[0].metrics.installed_size
        return [finding for finding in result.findings if rule in (None, finding.rule)]

    return advised


@pytest.mark.slow
@pytest.mark.parametrize(
    ("requirement", "folder", "share"),
    [("onnx==1.18.0", "onnx/backend/test/data/", 0.4), ("pandas==2.2.3", "pandas/tests/", 0.28)],
)
def test_real_wheels_lead_with_their_tests(requirement, folder, share):
    snapshot = measure(real_wheels.download(requirement, "manylinux2014_x86_64"), symbols=False)
    first = advise(snapshot).findings[0]
    assert (first.rule, first.subject) == ("test-files", folder)
    assert first.saving > share * snapshot.artifacts[0].metrics.installed_size
    assert not {"onnx/backend/test/", "pandas/_testing/"} & set(first.names)


@pytest.mark.parametrize(
    "path",
    [
        "p/testing/test_api.py",
        "p/_testing/asserters.py",
        "p/test/client.py",
        "p/test/test_utils.py",
        "p/include/p/test/macros.h",
        "p/latest/data.txt",
    ],
)
def test_helpers_for_other_peoples_tests_stay(advised, path):
    assert advised({path: TEXT}) == []


def test_the_tests_of_such_helpers_go(advised):
    (finding,) = advised({"p/testing/utils.py": TEXT, "p/testing/tests/test_utils.py": TEXT})
    assert finding.names == ["p/testing/tests/"]


def test_a_hostile_folder_name_cannot_end_the_setting(advised):
    (finding,) = advised({'p/a`"\n]/tests/test_a.py': TEXT})
    assert '`wheel.exclude = ["p/a????/tests/**"]`' in finding.fix


def test_generated_sources_are_told_from_written_ones(advised):
    large = TEXT * 20
    generated = {"p/a.cpp": large, "p/b.c": TEXT, "p/s_wrap.cxx": TEXT}
    others = {"p/a.so": LIBRARY, "p/b.pyx": TEXT, "p/_s.so": OTHER, "p/_s.c": TEXT, "p/j.c": large}
    (finding,) = advised(generated | others, "generated-sources")
    assert set(finding.names) == set(generated)
    assert "*.c" not in finding.fix


def test_debug_files_of_each_format(advised):
    bundle = FIXTURE_BIN / "libsample.dylib.dSYM"
    debug = {f"p/{f.relative_to(FIXTURE_BIN)}": f.read_bytes() for f in bundle.rglob("*.*")}
    debug["p/x.debug"] = (FIXTURE_BIN / "libsample.so.debug").read_bytes()
    debug["p/x.pdb"] = b"Microsoft C/C++ MSF 7.00\r\n" + TEXT
    protein = {"p/1abc.pdb": b"HEADER    HYDROLASE\n" * 500}
    (finding,) = advised(debug | protein | {"p/x.so": LIBRARY}, "debug-files")
    assert set(finding.names) == {"p/libsample.dylib.dSYM/", "p/x.debug", "p/x.pdb"}
    assert finding.saving == sum(map(len, debug.values()))
    assert not advised(debug, "debug-files")


@pytest.mark.parametrize(
    ("tags", "suffix", "is_foreign"),
    [
        ("cp312-cp312", "cpython-311-x86_64-linux-gnu.so", True),
        ("cp312-cp312", "cp39-win_amd64.pyd", True),
        ("cp312-cp312", "pypy310-pp73-x86_64-linux-gnu.so", True),
        ("cp313-cp313", "cpython-313t-darwin.so", True),
        ("cp313-cp313t", "cpython-313t-darwin.so", False),
        ("cp37-cp37m", "cpython-37m-darwin.so", False),
        ("pp310-pypy310_pp73", "pypy310-pp73-darwin.so", False),
        ("cp312-cp312", "abi3.so", False),
        ("cp39-abi3", "cpython-311-darwin.so", False),
        ("py3-none", "cpython-311-darwin.so", False),
    ],
)
def test_another_pythons_extension_is_dropped_not_stripped(advised, tags, suffix, is_foreign):
    found = advised({f"p/m.{suffix}": LIBRARY}, name=f"p-1-{tags}-linux_x86_64.whl")
    rules = {finding.rule for finding in found}
    assert ("foreign-binary" in rules, "unstripped" in rules) == (is_foreign, not is_foreign)


@pytest.mark.slow
def test_lipo_gains_what_the_foreign_slice_was_said_to_take(advised, tmp_path):
    fat, name = (FIXTURE_BIN / "libsample-universal2.dylib").read_bytes(), "p-1-py3-none-{}.whl"
    assert not advised({"p/x.dylib": fat}, "foreign-binary", name.format("macosx_11_0_universal2"))
    name = name.format("macosx_11_0_arm64")
    found = advised({"p/x.dylib": fat}, name=name)
    (finding,) = [finding for finding in found if finding.rule == "foreign-binary"]
    assert "x86_64" in finding.names
    assert "x86_64" not in {finding.arch for finding in found}
    download = (tmp_path / name).stat().st_size
    (tmp_path / "FILE").write_bytes(fat)
    command = next(code for code in finding.fix.split("`") if code.startswith("lipo")).split()
    lipo = max(glob("/usr/lib/llvm-*/bin/llvm-lipo"))
    subprocess.run([lipo, *command[1:]], cwd=tmp_path, check=True)
    thin = (tmp_path / "FILE").read_bytes()
    assert len(fat) - len(thin) == finding.saving
    assert not advised({"p/x.dylib": thin}, "foreign-binary", name)
    assert download - (tmp_path / name).stat().st_size == pytest.approx(
        finding.download_saving, rel=0.1
    )


@pytest.mark.slow
def test_copies_patched_to_different_sizes_are_known_by_their_build_id(advised, tmp_path):
    copies = {}
    (tmp_path / "x.c").write_text("int x(void) { return 7; }")
    link = ["gcc", "-shared", "-Wl,--build-id,-soname,libx-1.so", "x.c", "-o", "x.so"]
    subprocess.run(link, cwd=tmp_path, check=True)
    copies["p.libs/libx-1.so"] = (tmp_path / "x.so").read_bytes()
    subprocess.run(["patchelf", "--set-soname", "libx-2.so", "x.so"], cwd=tmp_path, check=True)
    copies["p.libs/libx-2.so"] = (tmp_path / "x.so").read_bytes()
    assert len(set(map(len, copies.values()))) == 2
    (finding,) = advised(copies | {"p.libs/liby.so": OTHER}, "duplicate-file")
    assert (finding.names, finding.saving) == (list(copies), len(copies["p.libs/libx-2.so"]))
    assert "before the repair" in finding.fix


@pytest.mark.parametrize(
    ("paths", "cause"),
    [
        (("p/libx.so", "p/libx.so.1"), "cannot hold links"),
        (("p/a/libx.so", "p/b/libx.so"), "several folders"),
        (("p/libx.so", "p/liby.so"), "several names"),
        (("p/libx.so", "p.libs/libx-0123abcd.so"), "already holds"),
    ],
)
def test_copies_get_the_fix_for_their_cause(advised, paths, cause):
    (finding,) = advised(dict.fromkeys(paths, LIBRARY), "duplicate-file")
    assert cause in finding.fix
    assert ("links" in finding.fix) == ("links" in cause)


def test_a_file_that_two_rules_remove_counts_once(advised):
    members = {"p/m.cpython-311-darwin.so": LIBRARY, "p/m.cpython-312-darwin.so": LIBRARY}
    found = advised(members | {"p/a/tests/data/x.so": LIBRARY}, ignore=["unstripped"])
    removing = [f for f in found if f.rule in ("test-files", "foreign-binary", "duplicate-file")]
    assert len(removing) == 3
    assert sum(finding.additional for finding in removing) == 2 * len(LIBRARY)


def test_the_budget_file_silences_a_rule_for_given_paths(tmp_path):
    tests = ("p/tests/test_a.py", "p/tests/keep/test_b.py", "p/a/tests/test_c.py")
    wheel = make_wheel(
        tmp_path / LINUX, dict.fromkeys(tests, TEXT) | {"p/x.so": LIBRARY} | METADATA
    )
    budgets = tmp_path / "sizeguard.toml"
    budgets.write_text('[advice.ignore_paths]\ntest-files = ["p/tests/keep"]\nunstripped = "x.so"')
    result = run("advise", wheel, "--budgets", budgets, "--format", "json")
    findings = {finding["rule"]: finding for finding in json.loads(result.out)["findings"]}
    assert "unstripped" not in findings
    assert findings["test-files"]["saving"] == 2 * len(TEXT)
    assert '["p/a/tests/**", "p/tests/test_a.py"]' in findings["test-files"]["fix"]
    budgets.write_text('[advice.ignore_paths]\ntest-file = ["p/tests/"]')
    result = run("advise", wheel, "--budgets", budgets)
    assert result.code == 2
    assert "sizeguard.toml:2" in result.err
    assert "advice.ignore_paths.test-files" in result.err
