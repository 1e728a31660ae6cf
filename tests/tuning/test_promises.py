"""What keeps a step from being tried, or from being kept."""

import pytest
from support import toolchains
from support.paths import FIXTURE_BIN
from support.wheels import make_wheel

from sizeguard import measure
from sizeguard.toolchains.compilers import GCC
from sizeguard.tuning.promises import broken_promise, needed_exports, reason_not_to_try

LIBRARY = (FIXTURE_BIN / "libdep.so").read_bytes()
NAME = "p-1-py3-none-manylinux2014_x86_64.whl"
STEPS = {step.name: step for step in GCC.steps}


def measured(path, members):
    return measure(make_wheel(path, members), mentions=True).artifacts[0]


@pytest.mark.parametrize(
    ("name", "members", "broken"),
    [
        (NAME, {"a.so": LIBRARY, "a.py": b"changed"}, ""),
        (NAME.replace("2014", "_2_36"), {"a.so": LIBRARY, "a.py": b""}, "its tag becomes"),
        (NAME, {"a.so": LIBRARY}, "it lacks a.py"),
        (
            NAME,
            {"a.so": (FIXTURE_BIN / "libsample.so").read_bytes(), "a.py": b""},
            "it also needs libdep",
        ),
        (
            NAME,
            {"a.so": LIBRARY + b"\0GLIBC_2.4\0GLIBC_2.36\0", "a.py": b""},
            "it needs glibc 2.36",
        ),
    ],
)
def test_a_wheel_has_to_serve_the_same_users(tmp_path, name, members, broken):
    paths = tmp_path / "old" / NAME, tmp_path / name
    old, new = measured(paths[0], {"a.so": LIBRARY, "a.py": b""}), measured(paths[1], members)
    found = broken_promise(old, new, paths)
    assert (found.startswith(broken), bool(found)) == (True, bool(broken))


def test_what_others_link_to_keeps_its_exports_and_its_machine_code(tmp_path):
    wheel = measured(
        tmp_path / NAME, {"a.so": LIBRARY, "a.a": (FIXTURE_BIN / "libsample.a").read_bytes()}
    )
    reasons = [
        reason_not_to_try(STEPS[name], wheel, wheel.binaries) for name in ("exports", "lto", "-Os")
    ]
    assert ["others may use" in reasons[0], "static libraries" in reasons[1], reasons[2]] == [
        True,
        True,
        "",
    ]


@pytest.mark.slow
def test_the_export_list_keeps_what_python_names_and_what_modules_share(tmp_path):
    source = "inline int &shared() { static int n; return n; }\nEXPORT int helper() { return 1; }\n"
    source += "EXPORT int for_ctypes() { return 2; }\nEXPORT int PyInit_NAME() { return shared(); }"
    modules = {
        f"{name}.so": toolchains.build(
            tmp_path, "gcc-bfd", source.replace("NAME", name), name=name
        ).read_bytes()
        for name in "ab"
    }
    wheel = measured(tmp_path / NAME, modules | {"p.py": b"library.for_ctypes()"})
    assert needed_exports(wheel) == ["PyInit*", "PyModExport*", "_ZZ6sharedvE1n", "for_ctypes"]


def test_a_version_that_the_patch_changes_loses_no_file(tmp_path):
    paths = tmp_path / NAME, tmp_path / NAME.replace("-1-", "-2.dev0-")
    old, new = (measured(p, {f"p-{n}.data/scripts/run": b""}) for n, p in enumerate(paths))
    assert broken_promise(old, new, paths) == ""
