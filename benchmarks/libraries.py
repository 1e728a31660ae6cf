"""Hold each entry of sizeguard/symbols/libraries.toml against the real build that it names.

`PYTHONPATH=tests python -m benchmarks.libraries [NAME ...]` needs Debian 12 on x86-64. A static
library is linked, hidden, between other C code, and the stripped result is judged by its symbols.
"""

import re
import subprocess
import sys
import tempfile
import zipfile
from collections import Counter
from pathlib import Path
from typing import NamedTuple

from support.real_wheels import download  # type: ignore[import-not-found]

from benchmarks.accuracy.judging import functions_of, inferred, labelled_ranges, stripped
from benchmarks.accuracy.samples import LINUX_2_28
from benchmarks.markdown import result, row
from sizeguard.snapshot.evidence import LIBRARY
from sizeguard.symbols.libraries import Library, known_libraries
from sizeguard.symbols.names import namespaces_in

_USER = "user_"
# The files of a package that has several. Any other has one archive or one shared library.
_FILES = {
    "AWS-LC": r"_awscrt",
    "BoringSSL": r"libcrypto",
    "Cython": r"^protocol\.",
    "HDF5": r"libhdf5_serial\.a",
    "ICU": r"libicu(uc|i18n)\.a",
    "GMP": r"libgmp\.a",
    "OpenBLAS": r"openblas",
    "OpenJPEG": r"libopenjp2\.a",
    "PCRE2": r"-8\.a",
    "expat": r"libexpat\.a",
    "jemalloc": r"_pic\.a",
    "lexbor": r"^lexbor\.",
    "libavif": r"^libavif",
    "libffi": r"_pic\.a",
    "libtiff": r"libtiff\.a",
    "libxslt": r"^libxslt",
    "llhttp": r"^parser\.",
    "snappy": r"libsnappy\.a",
    "zlib-ng": r"^zlib_ng\.",
}


class Score(NamedTuple):
    version: str | None  # as found; None if the library was not
    others: list[str]  # the other libraries that were found
    by_names: float | None  # of its code, the share that its symbols put in its row
    by_evidence: float | None  # of its nameless code, the share that got its label
    foreign: int | None  # bytes of other code that got its label


def user_code(name: str) -> str:
    """Plain C without a text or a library, which only its place tells from a library's."""
    functions = (
        f"__attribute__((noinline)) int {_USER}{name}{n}(int *p)"
        f"{{ int s = {n}; while (*p) s = s * {n + 3} ^ *p++; return s; }}\n"
        for n in range(40)
    )
    total = " + ".join(f"{_USER}{name}{n}(p)" for n in range(40))
    entry = f'__attribute__((visibility("default"))) int {_USER}{name}(int *p)'
    return "".join(functions) + f"{entry} {{ return {total}; }}\n"


def linked(archives: list[Path], folder: Path) -> Path:
    """All of the archives, between two files of other code."""
    for name in ("before", "after"):
        (folder / f"{name}.c").write_text(user_code(name))
    inputs = [
        "before.c",
        "-Wl,--whole-archive",
        *map(str, archives),
        "-Wl,--no-whole-archive",
        "after.c",
    ]
    command = [
        "gcc",
        "-O1",
        "-fPIC",
        "-fvisibility=hidden",
        "-fuse-ld=lld",
        *inputs,
    ]
    command += [
        "-Wl,--exclude-libs,ALL,-z,muldefs,--unresolved-symbols=ignore-all",
        "-o",
        "user.so",
    ]
    # Some of Debian's archives were compiled for programs alone. The result is read, and never run.
    command += ["-shared", "-Wl,--noinhibit-exec,-z,notext"]
    subprocess.run(command, cwd=folder, check=True, capture_output=True)
    return folder / "user.so"


def unpacked(library: Library, folder: Path) -> list[Path]:
    source, package, version = library.checked.split()
    if source == "wheel":
        wheel = download(f"{package}=={version}", LINUX_2_28)
        with zipfile.ZipFile(wheel) as archive:
            archive.extractall(folder)
    else:
        subprocess.run(["apt-get", "download", "-qq", package], cwd=folder, check=True)
        subprocess.run(["dpkg", "-x", *folder.glob("*.deb"), folder], check=True)
    wanted = re.compile(_FILES.get(library.name, "")).search
    files = sorted(p for p in folder.rglob("*") if wanted(p.name) and not p.is_symlink())
    archives = [path for path in files if path.suffix == ".a" and source == "deb"]
    shared = [path for path in files if ".so" in path.suffixes]
    return archives or [max(shared, key=lambda path: path.stat().st_size)]


def judge(library: Library, path: Path, is_archive: bool) -> Score:
    """In a shared library or a wheel, only what has a name of the library's is known to be its."""
    program, labels = inferred(stripped(path))
    found = {e.owner: "" for e in labels.evidence if e.traits is LIBRARY}
    found |= {e.owner: e.version for e in labels.evidence if e.traits is LIBRARY and e.version}
    functions = functions_of(path, 0)
    names = [name for function in functions for name in function.names]
    owners = dict(zip(names, namespaces_in(names), strict=True))
    sizes: Counter[tuple[bool, bool]] = Counter()  # by whether it is the library's, and so labelled
    named = 0
    for function, size, owner, _ in labelled_ranges(functions, program, labels) if names else ():
        has_name = any(owners[name] == library.name for name in function.names)
        is_own = not function.names[0].startswith(_USER) if is_archive else has_name
        sizes[is_own, owner == library.name] += size
        named += size * has_name
    if not names and not library.checked.startswith("wheel"):  # a stripped file of it alone
        is_labelled = labels.where(lambda evidence: evidence.owner == library.name)
        for value in (True, False):
            sizes[True, value] = program.sizes[program.is_nameless & (is_labelled == value)].sum()
    total = sizes[True, True] + sizes[True, False]
    return Score(
        found.pop(library.name, None),
        sorted(found),
        named / total if is_archive else None,
        sizes[True, True] / total if total else None,
        sizes[False, True] if is_archive else None,
    )


def table(folder: Path, names: list[str] | None = None) -> None:
    headers = ["Library", "Build", "Version", "Marks", "By names", "Stripped", "Foreign bytes"]
    row(*headers, "Also found", "Result")
    row(*["---"] * (len(headers) + 2))
    for name in names or known_libraries():
        library = known_libraries()[name]
        if not library.checked:
            row(name, "none", *[""] * 6, "**not checked**")
            continue
        (place := folder / name).mkdir()
        files = unpacked(library, place)
        is_archive = files[0].suffix == ".a"
        path = linked(files, place) if is_archive else files[0]
        score, content = judge(library, path, is_archive), path.read_bytes()
        marks = [mark in content for mark in library.marks()]
        is_right = score.version is not None and not score.foreign
        if library.checked.startswith("deb") and score.version:  # a wheel has a version of its own
            is_right &= library.checked.endswith(f" {score.version}")
        row(
            name,
            library.checked.partition(" ")[2],
            score.version or "",
            f"{sum(marks)} of {len(marks)}",
            "" if score.by_names is None else f"{score.by_names:.0%}",
            "" if score.by_evidence is None else f"{score.by_evidence:.0%}",
            "" if score.foreign is None else str(score.foreign),
            ", ".join(score.others),
            result(is_right),
        )


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        table(Path(scratch), sys.argv[1:])
