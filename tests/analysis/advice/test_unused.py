"""What `shrink --drop` may delete: each sign of a use has to keep the file."""

import pytest
from msgspec.structs import replace
from support import builds, real_wheels
from support.paths import FIXTURE_BIN
from support.wheels import make_wheel

from sizeguard import advise, measure
from sizeguard.analysis.advice.advising import droppable_files

RULES = ("development-files", "unloaded-library", "debug-build")
LIBRARY = (FIXTURE_BIN / "libdep.so").read_bytes()
USER = (FIXTURE_BIN / "libsample.so").read_bytes()  # it needs libdep.so
ARCHIVE = next(FIXTURE_BIN.glob("*.a")).read_bytes()
MODULE, SPARE = "p/_m.abi3.so", "p/lib/libspare_cpu.so.2"
DEVELOPMENT = {
    "p/include/p/api.h": b"int f(void);",
    "p/lib/libcore.a": ARCHIVE,
    "p/lib/cmake/p/pConfig.cmake": b"add_library(p libspare_cpu.so.2 libcore.a)",
}


@pytest.fixture
def wheel(tmp_path):
    def wheel(members, **options):
        path = make_wheel(tmp_path / "p-1-cp312-abi3-linux_x86_64.whl", members)
        return measure(path, symbols=False, **{"mentions": True} | options)

    return wheel


def dropped(snapshot, rule, keep=()):
    return droppable_files(snapshot.artifacts[0], [rule], {rule: keep})[rule]


def test_what_nothing_uses_goes(wheel):
    prose = {"p/README.md": b"libspare_cpu api.h", "p/__init__.py": b"from p import _m"}
    snapshot = wheel({MODULE: LIBRARY, SPARE: USER} | DEVELOPMENT | prose)
    assert dropped(snapshot, "unloaded-library") == {SPARE}
    assert dropped(snapshot, "development-files") == set(DEVELOPMENT)


@pytest.mark.parametrize(
    "use",
    [
        {"p/a.py": b"CDLL(here / 'libspare_cpu.so.2')"},
        {"p/a.py": b"CDLL(f'libspare_{device}.so')"},
        {"p/a.py": b"load('spare_cpu')", "p/b.py": b"def load(n): ffi.dlopen(path_of(n))"},
        {"p/a.py": b"for f in here.glob('*.so*'): register(f)"},
        {"p/a.py": b"for f in os.listdir(here): ctypes.cdll[f]"},
        {"p/a.pyc": b"\0\0\0\0\x11libspare_cpu.so.2"},
        {"p/backends.json": b'{"library": "libspare_cpu.so.2"}'},
        {"p/backends.ini": "library = libspare_cpu.so.2".encode("utf-16")},
        {"p/a.py": b"def get_library_dirs(): ..."},
        {"p/code.jar": b"not searched"},
        {"p.pth": b"p/lib"},
        {"p-1.dist-info/entry_points.txt": b"[cmake.prefix]\np = p"},
        {MODULE: LIBRARY + b"\0libspare_cpu.so\0"},
        {MODULE: LIBRARY + b"\0dlopen\0lib%s_cpu.so\0spare\0"},
        {MODULE: LIBRARY + b" " * ((1 << 20) - len(LIBRARY) - 5) + b"libspare_cpu.so"},
        {SPARE: USER + b"\0PyInit_libspare\0"},
    ],
    ids=range(16),
)
def test_any_sign_of_loading_keeps_a_library(wheel, use):
    assert not dropped(wheel({MODULE: LIBRARY, SPARE: USER} | use), "unloaded-library")


@pytest.mark.parametrize(
    "members",
    [
        {SPARE: USER},  # the wheel is there to provide it
        {MODULE: USER, "p/libdep.so": LIBRARY, "p/libdep.so.1.2": LIBRARY},
        {MODULE: LIBRARY, "p/codecs/libspare.so": USER},
        {MODULE: LIBRARY, "p-1.data/data/lib/libspare.so": USER},
        {MODULE: USER + b"\0dlopen\0", "p/libdep.so": LIBRARY, SPARE: USER},  # a plug-in
    ],
    ids=range(5),
)
def test_its_place_or_its_links_keep_a_library(wheel, members):
    assert not dropped(wheel(members), "unloaded-library")


def test_a_library_that_is_kept_keeps_what_it_needs(wheel):
    snapshot = wheel(
        {MODULE: LIBRARY.replace(b"libdep", b"libown"), SPARE: USER, "p/lib/libdep.so": LIBRARY}
    )
    assert dropped(snapshot, "unloaded-library") == {SPARE, "p/lib/libdep.so"}
    assert not dropped(snapshot, "unloaded-library", keep=[SPARE])


def test_a_library_with_the_packages_name_goes_only_if_a_module_has_its_code(wheel):
    messages = b"".join(b"\0this is the library's message number %d" % n for n in range(200))
    common = {"p/libp.so": LIBRARY + messages, "p/a.py": b"import p; CDLL('libc.so.6')"}
    assert not dropped(wheel(common | {MODULE: LIBRARY}), "unloaded-library")
    common[MODULE] = LIBRARY + messages
    assert dropped(wheel(common), "unloaded-library") == {"p/libp.so"}
    assert not dropped(wheel(common | {"p/b.py": b"f'lib{NAME}.so'"}), "unloaded-library")


@pytest.mark.parametrize(
    "use",
    [
        {"p/a.py": b"def get_include(): ..."},
        {"p/a.py": b"flags = ['-I', here / 'include']"},
        {"p/a.py": b"ffi.cdef(read('api.h'))"},
        {"p/a.py": b"link('libcore.a')"},
        {"p/a.pxd": b'cdef extern from "p/api.h":'},
        {"p/kernel.cu": b"#include <p/api.h>"},
        {MODULE: LIBRARY + b"\0nvrtcCompileProgram\0"},
        {MODULE: LIBRARY + b'\0#include "%s"\0'},
    ],
    ids=range(8),
)
def test_any_sign_of_compiling_keeps_the_development_files(wheel, use):
    assert not dropped(wheel({MODULE: LIBRARY} | DEVELOPMENT | use), "development-files")


def test_without_the_search_nothing_is_dropped_and_the_finding_is_hedged(wheel):
    snapshot = wheel({MODULE: LIBRARY, SPARE: LIBRARY + b"x"} | DEVELOPMENT, mentions=False)
    assert not any(dropped(snapshot, rule) for rule in RULES)
    (finding,) = (f for f in advise(snapshot).findings if f.rule in RULES)
    assert (finding.rule, finding.certainty) == ("development-files", "upper_bound")
    assert "shrink" not in finding.fix


@pytest.mark.parametrize(
    ("source", "stays"),
    [
        (b"from p.tests.data import X", True),
        (b"from . import tests", True),
        (b"from .tests import (\n    data,\n)", True),
        (b"import os, p.tests.data as d", True),
        (b"def test():\n    from p import tests", False),
        (b"import unittest", False),
    ],
)
def test_tests_that_the_package_imports_stay(wheel, source, stays):
    members = {"p/__init__.py": source, "p/tests/data.py": b"X = 1", "p/tests/test_a.py": b"1"}
    assert bool(dropped(wheel(members), "test-files")) != stays


DEBUG, RELEASE = ["VCRUNTIME140D.dll", "ucrtbased.dll"], ["VCRUNTIME140.dll"]


@pytest.mark.parametrize(
    ("needs", "twins"),
    [
        ({"p/x.dll": RELEASE, "p/x_d.dll": DEBUG}, {"p/x_d.dll"}),
        ({"p/x.dll": RELEASE, "p/xd.dll": ["MSVCP140_1D.dll"]}, {"p/xd.dll"}),
        ({"p/Release/x.dll": RELEASE, "p/Debug/x.dll": DEBUG}, {"p/Debug/x.dll"}),
        ({"p/m.cp312.pyd": [], "p/m_d.cp312.pyd": ["python312_d.dll"]}, {"p/m_d.cp312.pyd"}),
        ({"p/x_d.dll": DEBUG}, set()),
        ({"p/x.dll": RELEASE, "p/x_d.dll": RELEASE}, set()),  # as for double precision
        ({"p/x.dll": RELEASE, "p/x_d.dll": DEBUG, "p/m.pyd": ["X_d.dll"]}, set()),
        ({"p/x.dll": [], "p/x_d.dll": ["ucrtbased.dll"], "p/ucrtbased.dll": []}, set()),
    ],
)
def test_debug_twins(wheel, needs, twins):
    (artifact,) = wheel(dict.fromkeys(needs, b"x")).artifacts
    binaries = [
        builds.library({"f": 1}, path=path, format="pe", dependencies=names)
        for path, names in needs.items()
    ]
    found = droppable_files(replace(artifact, binaries=binaries), ["debug-build"], {})
    assert found == {"debug-build": twins}


@pytest.mark.slow
@pytest.mark.parametrize(
    ("requirement", "platform", "shares"),
    [
        ("opencc==1.1.9", "win_amd64", {"development-files": 0.4}),
        ("onnxruntime==1.20.1", "win_amd64", {"unloaded-library": 0.4}),
        ("usd-core==24.8", "win_amd64", {"debug-build": 0.04, "unloaded-library": 0.003}),
        ("numpy==2.1.3", "win_amd64", {}),
        ("pyarrow==18.1.0", "macosx_12_0_arm64", {}),
        ("ale-py==0.10.1", "macosx_14_0_arm64", {}),  # its module opens SDL by name
        ("materialx==1.39.1", "win_amd64", {}),  # its shaders have headers
    ],
)
def test_published_wheels(requirement, platform, shares):
    path = real_wheels.download(requirement, platform, "3.11")
    (artifact,) = measure(path, symbols=False, mentions=True).artifacts
    sizes = {member.path: member.compressed_size for member in artifact.members}
    found = {
        rule: sum(sizes[file] for file in files) / path.stat().st_size
        for rule, files in droppable_files(artifact, RULES, {}).items()
        if files
    }
    assert found == pytest.approx(shares, rel=0.2)
