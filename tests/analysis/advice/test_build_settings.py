"""The `build-settings` rule, and its signs against builds whose settings are known."""

import subprocess

import pytest
from msgspec.structs import replace
from support import cuda, in_process, toolchains
from support.builds import build, library
from support.paths import ROOT
from support.real_wheels import download
from support.wheels import linux_wheel

from sizeguard import advise, measure
from sizeguard.output.render.markdown import render_markdown
from sizeguard.output.views.advice import advice_view, best_advice
from sizeguard.snapshot.model import ByteClass, Evidence, Section, Toolchain

RULE = "build-settings"
NOTHING = "Nothing worth changing was found"
LOOPS = "".join(
    f"EXPORT void k{n}(float *a, short *b, int n, void (*done)(int)) {{"
    f"for (int i = 0; i < n; i++) a[i] = a[i] * {n}.5f + b[i]; done(n); done({n}); }}"
    for n in range(60)
)
RUST = """#[no_mangle] pub extern "C" fn entry(x: i32) -> i32 {
    let words: std::collections::BTreeSet<String> = (0..x).map(|n| format!("{n:?}")).collect();
    words.len() as i32
}"""


def module(path="pkg/libx.so", flags="", size=50_000, **fields):
    return library({"f": size}, path=path, toolchain=Toolchain(flags=flags.split()), **fields)


def found(snapshot, **options):
    return [finding for finding in advise(snapshot, **options).findings if finding.rule == RULE]


def screen(snapshot, **options):
    return render_markdown(advice_view(advise(snapshot, **options), 10))


def test_one_finding_for_each_language_and_none_for_go_or_a_bundled_library():
    modules = [module(f"pkg/m{n}.so", size=10_000 + n) for n in range(100)]
    modules += [module("pkg.libs/libz.so", size=90_000)]
    modules += [module("pkg/r.so", evidence=[Evidence("panic location", "r")])]
    modules += [module("pkg/g.so", sections=[Section(".gopclntab", ByteClass.RODATA, 0, 0)])]
    c, rust = found(build(*modules))
    assert "in 100 binaries" in c.evidence
    assert c.names == ["pkg/m99.so", "pkg/m98.so", "pkg/m97.so"]
    assert (rust.subject, rust.names) == ("Rust", ["pkg/r.so"])
    assert all(finding.fix.count("`sizeguard tune . ") == 1 for finding in (c, rust))
    assert all(gain in screen(build(*modules)) for gain in ("20 to 31%", "15%"))


@pytest.mark.parametrize(
    ("flags", "words"),
    [
        ("-O3", "It records -O3, without -flto."),
        ("-O2 -flto", "It records -O2, with -flto."),
        ("-O3 -Os", "It records -O3 and -Os, without -flto."),
        ("", "It shows no sure sign of its settings."),
    ],
)
def test_recorded_flags_are_told_as_facts(flags, words):
    (finding,) = found(build(module(flags=flags)))
    assert finding.evidence.endswith(words)


def test_nothing_is_worth_changing_only_where_nothing_is_left_to_try():
    untried = build(module())
    assert NOTHING not in screen(untried)
    assert NOTHING in screen(untried, ignore=[RULE])
    assert NOTHING in screen(untried, ignore_paths={RULE: ["pkg/"]})
    assert NOTHING in screen(build(module(flags="-Os")))
    assert NOTHING in screen(build(module(size=1000)))


def test_a_pure_wheel_has_no_settings(tmp_path):
    assert NOTHING in screen(measure(linux_wheel(tmp_path, {"p/a.py": b"x = 1"})))


def test_it_joins_no_total_and_comes_after_every_other_finding():
    padded = build(module(padding=1 << 20))
    with_it, without = advise(padded), advise(padded, ignore=[RULE])
    assert (with_it.total, with_it.download_total) == (without.total, without.download_total)
    assert with_it.findings[:-1] == without.findings != []
    assert "1 change would save" in screen(padded)
    padding, trial = with_it.findings
    nothing = {"saving": 0, "download_saving": 0}
    firm = [replace(padding, rule=r, **nothing) for r in ("padding", "recompress", "unstripped")]
    assert RULE in render_markdown(best_advice(with_it))
    assert RULE not in render_markdown(best_advice(replace(with_it, findings=[trial, *firm])))


def test_only_entries_without_zstd_count_as_loose():
    old, new = (
        measure(ROOT / "fixtures" / "gpu" / name).artifacts[0].binaries[0]
        for name in ("libgpu-old.so", "libgpu.so")
    )
    assert old.loose_gpu_size == old.metrics.gpu_size > 0
    assert new.loose_gpu_size == next(code.size for code in new.gpu if code.arch == "sm_100f")


@pytest.mark.slow
@pytest.mark.parametrize(
    ("toolchain", "target", "for_speed", "for_size"),
    [
        ("gcc-bfd", "", "-O3", "-Os"),
        ("clang-elf", "", "-O2", "-Os"),
        ("clang-macho", "--target=x86_64-apple-macos12", "-O2", "-Os"),
        ("clang-pe", "", "/O2", "/O1"),
    ],
)
def test_alignment_tells_speed_from_size(tmp_path, toolchain, target, for_speed, for_size):
    source = LOOPS + 'extern "C" { int _fltused; }'
    fast, small = (
        toolchains.build(
            tmp_path / level[1:],
            toolchain,
            source,
            compile_flags=f"{target} {level}",
            link_flags=target,
        )
        for level in (for_speed, for_size)
    )
    (finding,) = found(measure(fast))
    assert "seems optimized for speed, which is inferred" in finding.evidence
    assert measure(small).artifacts[0].binaries[0].metrics.text_size > 4096
    assert not found(measure(small))
    assert RULE not in in_process.run("report", str(small)).out


@pytest.mark.slow
def test_a_stripped_build_that_records_its_flags(tmp_path):
    flags = "-O3 -frecord-gcc-switches"
    path = toolchains.build(tmp_path, "gcc-bfd", LOOPS, compile_flags=flags, link_flags="-s")
    assert "It records -O3, without -flto." in in_process.run("advise", str(path)).out
    assert RULE in in_process.run("report", str(path)).out


@pytest.mark.slow
@pytest.mark.parametrize("lto", ["off", "fat"])
def test_stripped_rust_shows_that_it_lacks_fat_lto(tmp_path, lto):
    flags = f"-Copt-level=3 -Clto={lto} -Cstrip=symbols"
    (finding,) = found(measure(toolchains.build(tmp_path, "rustc", RUST, compile_flags=flags)))
    assert ("seems to lack fat LTO" in finding.evidence) == (lto == "off")


@pytest.mark.slow
def test_nothing_is_inferred_of_rust_for_windows():
    (finding,) = found(measure(download("orjson==3.10.15", "win_amd64")))
    assert finding.evidence.endswith("of Rust code. It shows no sure sign of its settings.")


@pytest.mark.slow
def test_compressing_gpu_code_as_printed_settles_it(tmp_path):
    steps = "".join(f"x = x * {n}.5f + p[i + {n * 7}];" for n in range(400))
    kernel = f"__global__ void k(float *p) {{ int i = threadIdx.x; float x = 1; {steps} *p = x; }}"
    (tmp_path / "k.cu").write_text(kernel)

    def built(*flags):
        cuda.nvcc("-c", "-Xcompiler=-fPIC", "-arch=sm_80", *flags, "k.cu", cwd=tmp_path)
        subprocess.run(["gcc", "-shared", "-s", "k.o", "-o", "k.so"], cwd=tmp_path, check=True)
        return measure(tmp_path / "k.so")

    (finding,) = found(old := built())
    assert "12.4" in finding.caveat
    new = built(finding.fix.split("`")[1])
    assert not found(new)
    before, after = (each.artifacts[0].binaries[0].metrics.gpu_size for each in (old, new))
    assert after < before / 2
