"""Links whose figures are easy to get wrong, each held against the tool that made it."""

import subprocess

import pytest
from support.paths import FIXTURES

import sizeguard as api

pytestmark = pytest.mark.slow


def run(folder, *commands):
    for command in commands:
        subprocess.run(command.split(), cwd=folder, check=True)


def binary_at(path, **options):
    return api.measure(path, **options).artifacts[0].binaries[0]


@pytest.mark.parametrize("flags", ["-fuse-ld=bfd", "-fuse-ld=gold", "-fuse-ld=lld", "-g"])
def test_the_stripped_size_keeps_emitted_relocations(tmp_path, flags):
    source = FIXTURES / "src" / "sample.cpp"
    link = f"g++ -O1 -w -fPIC -shared {flags} -Wl,--emit-relocs {source} -o a.so"
    run(tmp_path, link, "strip --strip-unneeded a.so -o b.so")
    predicted = binary_at(tmp_path / "a.so").metrics.stripped_size
    assert predicted == pytest.approx((tmp_path / "b.so").stat().st_size, rel=0.005)


def test_a_ppc64_function_owns_the_code_that_its_descriptor_points_at(tmp_path):
    (tmp_path / "a.c").write_text(
        "static int h(int x){return x*x+3;} int (*p)(int)=h; int api(int x){return p(x)*7;}"
    )
    compiler = "clang --target=powerpc64-linux-gnu -mabi=elfv1 -O1 -fPIC -c a.c"
    run(tmp_path, compiler, "powerpc64-linux-gnu-ld -shared a.o -o a.so")
    binary = binary_at(tmp_path / "a.so")
    code = {s.name: s.size for s in binary.largest_symbols if s.section == ".text"}
    assert code.keys() == {"h", "api"}
    assert sum(code.values()) == binary.metrics.text_size


@pytest.mark.parametrize(
    ("target", "metadata", "arch"),
    [
        ("x86_64", "0", "x86_64"),
        ("x86_64", "&hybrid", "arm64ec"),
        ("aarch64", "0", "aarch64"),
        ("aarch64", "&hybrid", "arm64x"),
    ],
)
def test_a_dll_with_hybrid_metadata_has_its_own_architecture(tmp_path, target, metadata, arch):
    (tmp_path / "a.c").write_text(
        "int hybrid[20] = {1};"
        "const struct { int size; char a[196]; void *chpe; char b[112]; }"
        f"_load_config_used = {{320, {{0}}, {metadata}}};"
    )
    compiler = f"clang --target={target}-pc-windows-msvc -c a.c -o a.obj"
    run(tmp_path, compiler, "lld-link /dll /noentry a.obj /out:a.dll")
    assert binary_at(tmp_path / "a.dll", symbols=False).arch == arch


ZEROED = {
    "elf": ("gcc -fPIC -shared", "", ".bss"),
    "thread-local": ("gcc -fPIC -shared", "__thread", ".tbss"),
    "object": ("gcc -c", "", ".bss"),
    "macho": (
        "clang --target=arm64-apple-macos11 -fuse-ld=lld -nostdlib -shared",
        "",
        "__DATA,__bss",
    ),
    "pe": ("x86_64-w64-mingw32-gcc -shared", "", ".bss"),
}


@pytest.mark.parametrize("kind", ZEROED)
def test_a_zeroed_array_that_grows_is_named_with_its_section(tmp_path, sizeguard, kind):
    compiler, storage, section = ZEROED[kind]
    (tmp_path / "a.c").write_text(f"static {storage} char buf[N]; char *f(void){{return buf;}}")
    run(tmp_path, f"{compiler} -DN=1024 a.c -o old.so", f"{compiler} -DN=10486784 a.c -o new.so")
    old, new = (api.measure(tmp_path / f"{name}.so") for name in ("old", "new"))
    (cause,) = api.diff(old, new).artifacts[0].binaries[0].zero_filled
    assert (cause.name, cause.delta) == (section, 10 << 20)
    assert [(row.name, row.delta) for row in cause.details] == [("buf", 10 << 20)]

    (tmp_path / "b.toml").write_text(
        '[[budget]]\nname="b"\nbinary="*"\nmax_growth.allocated_size=0'
    )
    (finding,) = api.check(new, api.load_budgets(tmp_path / "b.toml"), base=old).findings
    assert (finding.causes[0].name, finding.causes[0].delta) == ("buf", 10 << 20)
    shown = sizeguard("diff", "old.so", "new.so", cwd=tmp_path).out
    assert f"+10,485,760 {section}: buf +10,485,760" in shown
