"""The `build-settings` rule. Only a build shows what other settings gain, so it claims no bytes."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

from sizeguard.analysis.advice.result import Suggestion
from sizeguard.analysis.advice.subject import Subject
from sizeguard.snapshot.model import Binary, ByteClass
from sizeguard.system.grouping import grouped
from sizeguard.system.wording import counted, short_size

_LEAST_CODE = 4096  # less than a page may gain nothing, whatever the settings
_NOTICEABLE = 0.002  # of the artifact, for the code of one language
_LEAST_LOOSE = 0.1  # of the GPU code; nvcc leaves what would not shrink as it is
_MOST_NAMED = 3
_NATIVE = ("elf", "macho", "pe")
_FOR_SIZE = {"-Os", "-Oz"}
# Percent of the functions. Rust's standard library comes compiled for speed, and raises the share.
# Checked with GCC, clang, clang-cl and MinGW. GCC's -O1 looks like a build for size.
_ALIGNED_FOR_SIZE, _RUST_ALIGNED_FOR_SIZE, _ALIGNED_FOR_SPEED = 30, 70, 80
_SLOT, _MOST_SLOTS_WITH_LTO = 8, 150
_TUNE = "`sizeguard tune . -o tuned/ --test COMMAND --bench COMMAND`"
_ONCE_TRIED = 'Once it is tried, add "build-settings" to `ignore` under `[advice]`.'


class _Trial(NamedTuple):
    """What to try on the code of one language. docs/advice.md has the source of each figure."""

    title: str
    settings: str
    gain: str


_TRIALS = {
    "c": _Trial(
        "C or C++",
        "LTO, section garbage collection and optimizing for size",
        "Other projects' stripped wheels became 20 to 31% smaller with LTO and `-O2`, and 37 to "
        "52% with LTO and `-Os`, which made some of them up to a third slower.",
    ),
    "rust": _Trial(
        "Rust",
        "`lto`, `codegen-units` and `opt-level`",
        'A small library became 15% smaller with `lto`, `codegen-units = 1` and `opt-level = "s"`, '
        "the last of which can cost speed.",
    ),
}


def build_settings(subjects: Sequence[Subject]) -> Iterator[Suggestion]:
    hosts = (s for s in subjects if s.binary.format in _NATIVE and s.tools.language.name in _TRIALS)
    untuned = (
        s for s in hosts if s.tools.linker and _code(s) >= _LEAST_CODE and not _is_built_for_size(s)
    )
    for language, alike in grouped(untuned, lambda s: s.tools.language.name).items():
        if sum(map(_code, alike)) >= _NOTICEABLE * alike[0].artifact.metrics.installed_size:
            yield _for_host_code(_TRIALS[language], sorted(alike, key=_code, reverse=True))
    yield from _for_gpu_code([s for s in subjects if s.binary.gpu and not s.binary.is_gpu_file])


def _code(subject: Subject) -> int:
    return subject.binary.classes[ByteClass.CODE]


def _for_host_code(trial: _Trial, subjects: Sequence[Subject]) -> Suggestion:
    paths = list(dict.fromkeys(subject.binary.path for subject in subjects))
    where = f" in {counted(len(paths), 'binary', 'binaries')}" * (len(paths) > 1)
    profile = _profile(subjects[0], "The largest" if where else "It")
    artifact = subjects[0].artifact
    if artifact.kind == "wheel":
        fix = f"In the project's folder, {_TUNE} tries {trial.settings}, and writes a patch."
    else:
        fix = f"Try {trial.settings}. For a project that builds a wheel, {_TUNE} does that."
    return Suggestion(
        subject=trial.title,
        evidence=f"{short_size(sum(map(_code, subjects)))} of {trial.title} code{where}. {profile}",
        names=paths[:_MOST_NAMED] if paths != [artifact.name] else [],
        fix=fix,
        caveat=f"Only a build shows the gain. {trial.gain} {_ONCE_TRIED}",
    )


def _levels(subject: Subject) -> list[str]:
    """The flags that a Rust binary records are those of the C code in it."""
    flags = subject.binary.toolchain.flags if subject.tools.language.takes_c_flags else []
    return [flag for flag in flags if flag.startswith("-O")]


def _aligned(binary: Binary) -> int | None:
    return binary.build_signs.aligned_percent if binary.build_signs else None


def _is_built_for_size(subject: Subject) -> bool:
    if levels := _levels(subject):
        return _FOR_SIZE.issuperset(levels)
    most = _ALIGNED_FOR_SIZE
    if (slots := _own_slots(subject)) is not None:
        most = _RUST_ALIGNED_FOR_SIZE if slots <= _MOST_SLOTS_WITH_LTO else 0
    aligned = _aligned(subject.binary)
    return aligned is not None and aligned < most


def _own_slots(subject: Subject) -> int | None:
    """For x86-64 ELF, rustc calls another crate through the GOT. Fat LTO leaves only one crate."""
    binary = subject.binary
    target = (subject.tools.language.name, binary.format, binary.arch)
    if target != ("rust", "elf", "x86_64") or binary.symbols is None:
        return None
    slots = sum(s.file_size for s in binary.sections if s.name in (".got", ".got.plt")) // _SLOT
    return slots - len(subject.imports) - len(subject.exports)


def _profile(subject: Subject, who: str) -> str:
    if levels := _levels(subject):
        has_lto = any(flag.startswith("-flto") for flag in subject.binary.toolchain.flags)
        return f"{who} records {' and '.join(levels)}, {'with' if has_lto else 'without'} -flto."
    if (_own_slots(subject) or 0) > _MOST_SLOTS_WITH_LTO:
        return f"{who} seems to lack fat LTO, which is inferred from the size of its GOT."
    is_aligned = (_aligned(subject.binary) or 0) >= _ALIGNED_FOR_SPEED
    if is_aligned and subject.tools.language.takes_c_flags:
        return f"{who} seems optimized for speed, which is inferred from its functions' alignment."
    return f"{who} shows no sure sign of its settings."


def _for_gpu_code(subjects: Sequence[Subject]) -> Iterator[Suggestion]:
    def loose(subject: Subject) -> int:
        return subject.binary.loose_gpu_size or 0

    size, whole = sum(map(loose, subjects)), sum(s.binary.metrics.gpu_size or 0 for s in subjects)
    if size < max(_LEAST_CODE, _LEAST_LOOSE * whole):
        return
    artifact = subjects[0].artifact
    paths = [s.binary.path for s in sorted(filter(loose, subjects), key=loose, reverse=True)]
    if size >= _NOTICEABLE * artifact.metrics.installed_size:
        yield Suggestion(
            subject="CUDA",
            evidence=f"{short_size(size)} of its {short_size(whole)} of GPU code is not "
            "compressed, or only with LZ4.",
            names=paths[:_MOST_NAMED] if paths != [artifact.name] else [],
            fix="Pass `--compress-mode=size` to nvcc 12.8 or later.",
            caveat="GPU code that is compressed this way loads only with a driver for CUDA 12.4 or "
            "later. Sorting kernels became 72% smaller with it, and 26% smaller once deflated.",
        )
