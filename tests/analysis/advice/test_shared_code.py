"""Code that several modules each hold, and the fixes that leave it there once."""

import subprocess
import sys
import sysconfig

import pytest
from support import real_wheels
from support.toolchains import build, call, run
from support.wheels import make_wheel

from sizeguard import advise, measure

pytestmark = pytest.mark.slow
STEPS = 40
COMMON = "".join(
    f'extern "C" int step{n}(int x) {{ asm volatile(".fill {4000 + n}, 1, 0x90"); return x + 1; }}'
    for n in range(STEPS)
)


def shared(folder, files):
    members = {f"p/{file.name}": file.read_bytes() for file in files}
    snapshot = measure(make_wheel(folder / "p-1-cp312-abi3-linux_x86_64.whl", members))
    found = [f for f in advise(snapshot).findings if f.rule == "shared-code"]
    return found, snapshot.artifacts[0].metrics.installed_size


@pytest.mark.parametrize("strip", ["-s", ""])
def test_one_static_library_in_eight_extensions(tmp_path, strip):
    common = build(tmp_path, "gcc-lld", COMMON, link_flags=strip, name="libcommon")
    run(tmp_path, "ar rcs common.a libcommon0.o")
    declared = "".join(f'extern "C" int step{n}(int);' for n in range(STEPS))
    calls = "".join(f"x = step{n}(x);" for n in range(STEPS))

    def modules(flags, names=tuple(f"m{n}" for n in range(8))):
        for n, name in enumerate(names):
            source = f"{declared} EXPORT int entry(int x) {{ {calls} return x + {n}; }}"
            yield build(tmp_path, "gcc-lld", source, link_flags=f"{strip} {flags}", name=name)

    static = "common.a -Wl,--exclude-libs,ALL"
    found, before = shared(tmp_path, modules(static))
    assert len(found) == 7
    assert found[0].fix.startswith("Link the common code as one shared library")
    again, after = shared(tmp_path, [common, *modules("-L. -lcommon -Wl,-rpath,$ORIGIN")])
    assert before - after == pytest.approx(sum(f.additional for f in found), rel=0.1)
    assert not again
    assert call(tmp_path / "m7.so") == 3 + STEPS + 7
    assert not shared(tmp_path, modules(static, ["m", "m_avx2"]))[0]


def test_cythons_shared_utility_module(tmp_path):
    (package := tmp_path / "p").mkdir()
    (package / "__init__.py").touch()
    (package / "a.pyx").write_text("def last(const unsigned char[:] v):\n    return v[-1]\n")
    cython = f"{sys.executable} -m cython"

    def compiled(name):
        include = sysconfig.get_path("include")
        run(package, f"gcc -O1 -s -shared -fPIC -I{include} {name}.c -o {name}.so")
        return package / f"{name}.so"

    def modules(flags):
        """The others differ from it only in a byte, which spares compiling them."""
        run(package, f"{cython} {flags} a.pyx")
        run(package, f"objcopy -R .note.gnu.build-id {compiled('a').name}")
        for n in range(5):
            (package / f"m{n}.so").write_bytes((package / "a.so").read_bytes() + bytes([n]))
        return [package / "a.so", *package.glob("m?.so")]

    found, before = shared(tmp_path, modules(""))
    assert [f.subject for f in found] == ["Cython"] * 6
    _, flags, _, command, _ = found[0].fix.split("`")
    run(package, command.replace("cython", cython, 1))
    again, after = shared(
        tmp_path, [compiled("_cyutility"), *modules(flags.replace("PACKAGE", "p"))]
    )
    assert before - after == pytest.approx(sum(f.saving for f in found), rel=0.25)
    assert not again
    script = "from p import a; print(a.last(b'ab'))"
    assert subprocess.check_output([sys.executable, "-c", script], cwd=tmp_path) == b"98\n"


def test_scikit_learn_gained_about_that_from_the_shared_module():
    old, new = (
        measure(real_wheels.download(f"scikit-learn=={version}", "win_amd64", "3.11"))
        for version in ("1.7.0", "1.7.1")
    )
    saving = sum(f.saving for f in advise(old).findings if f.rule == "shared-code")
    gain = old.artifacts[0].metrics.installed_size - new.artifacts[0].metrics.installed_size
    assert gain == pytest.approx(saving, rel=0.1)
    assert "shared-code" not in {f.rule for f in advise(new).findings}
