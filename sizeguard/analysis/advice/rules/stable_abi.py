"""The `stable-abi` rule: one wheel for each platform, in place of one for each Python."""

import re
from collections import Counter
from collections.abc import Collection, Iterator, Sequence
from functools import cache
from itertools import chain
from typing import NamedTuple

from sizeguard.analysis.advice.result import Suggestion
from sizeguard.analysis.pairing.names import platform_of, python_of
from sizeguard.analysis.releases import Release
from sizeguard.snapshot.model import Artifact, Binary
from sizeguard.system.grouping import grouped
from sizeguard.system.wording import counted, percent, short_size
from sizeguard.toolchains.back_ends import back_end_of

_CPYTHON = re.compile(r"cp3(\d{1,2})m?")  # not free-threaded, whose tag ends in t
_BUFFERS = ("PyObject_GetBuffer", "PyBuffer_Release")
_PYBIND11_IMPORTS = {"PyInstanceMethod_New", "PyInstanceMethod_Type", "PyProperty_Type"}


class _Binding(NamedTuple):
    name: str
    lowest: int  # the minor version of Python from which its switch works
    switch: str


_BY_HAND = _Binding(
    "C",
    2,
    "Compile with `-DPy_LIMITED_API={hex}`, and replace the calls and macros that it rejects.",
)
_PYBIND11 = _Binding(
    "pybind11", 12, "pybind11 cannot use the stable ABI. Port the bindings to nanobind first."
)
_BINDINGS = {  # by the owner that shows in a module
    "pybind11": _PYBIND11,
    "nanobind": _Binding("nanobind", 12, "Add `STABLE_ABI` to `nanobind_add_module`."),
    "cython": _Binding("Cython", 8, "With Cython 3.1, compile with `-DPy_LIMITED_API={hex}`."),
    "pyo3": _Binding("PyO3", 7, "Turn on PyO3's feature `abi3-py3{minor}`."),
}
_TAGGING = {
    "setuptools": "Set `py_limited_api=True` on each extension, and "
    '`py-limited-api = "cp3{minor}"` under `[tool.distutils.bdist_wheel]`.',
    "scikit-build-core": 'Set `wheel.py-api = "cp3{minor}"` under `[tool.scikit-build]`.',
    "meson-python": "Set `limited_api: '3.{minor}'` on each module, and `limited-api = true` "
    "under `[tool.meson-python]`.",
    "maturin": "maturin then tags the wheel.",
}
_TAG_BY_HAND = "Tag the wheel `cp3{minor}-abi3`."


class Audit(NamedTuple):
    """What a wheel's binaries import from Python."""

    outside: set[str]  # of the stable ABI
    added: dict[str, int]  # the others, with the minor version that made each stable


def audit(wheel: Artifact) -> Audit:
    stable = _stable_symbols()
    # A library that the wheel bundles may have such names of its own, as PySide's does.
    own = {n for b in wheel.binaries if b.symbols for n in b.symbols.name if n.startswith("Py")}
    imports = {name for binary in wheel.binaries for name in _python_imports(binary)}
    return Audit(
        imports - stable.keys() - own, {name: stable[name] for name in imports & stable.keys()}
    )


def stable_abi(release: Release) -> Iterator[Suggestion]:
    for platform, wheels in grouped(release.wheels, platform_of).items():
        minors = ((_CPYTHON.fullmatch(python_of(wheel)), wheel) for wheel in wheels)
        pairs = grouped(((int(m[1]), w) for m, w in minors if m), lambda pair: pair[0])
        by_minor = {minor: [wheel for _, wheel in pairs[minor]] for minor in sorted(pairs)}
        if len(by_minor) > 1:
            yield from _merged(release, platform, wheels, by_minor)


def _merged(
    release: Release, platform: str, wheels: list[Artifact], by_minor: dict[int, list[Artifact]]
) -> Iterator[Suggestion]:
    modules = [b for wheel in chain(*by_minor.values()) for b in wheel.binaries]
    bindings = sorted({_binding_of(binary) for binary in modules if _python_imports(binary)})
    if not bindings:  # it has no extension, or its imports were not read
        return
    audits = {minor: audit(some[0]) for minor, some in by_minor.items()}
    lowest = {minor: _lowest(found, bindings) for minor, found in audits.items()}
    # A build for a newer Python takes newer calls by choice, so each is judged by its own.
    first = next((minor for minor in by_minor if lowest[minor] <= minor), max(by_minor))
    merged = [some for minor, some in by_minor.items() if minor >= first]
    if not merged[1:]:
        return
    saving = sum(map(_size, merged)) - _size(max(merged, key=_size))
    replaced = {id(wheel) for wheel in chain(*merged)}
    staying = Counter(python_of(wheel) for wheel in wheels if id(wheel) not in replaced)
    outside = sorted(audits[first].outside)
    evidence = (
        f"One abi3 wheel for Python 3.{first} and later could replace {len(replaced)} wheels, and "
        f"take {short_size(saving)} ({percent(saving, release.size)}) off the release. "
        f"It is bound with {' and '.join(binding.name for binding in bindings)}, and "
        f"the lowest Python that it could have is 3.{lowest[first]}. "
    )
    if staying:
        evidence += f"{counted(staying.total(), 'wheel stays', 'wheels stay')}, for "
        evidence += f"{' and '.join(dict.fromkeys(map(_why_it_stays, staying)))}. "
    if outside:
        evidence += f"It imports {counted(len(outside), 'symbol')} outside the stable ABI:"
    else:
        evidence += "It imports nothing outside the stable ABI."
    tagging = _TAGGING.get(back_end_of(merged[0][0]).name or "", _TAG_BY_HAND)
    steps = (
        [_PYBIND11.switch] if _PYBIND11 in bindings else [*(b.switch for b in bindings), tagging]
    )
    yield Suggestion(
        subject=f"{release.project} {release.version} {platform}",
        target=merged[0][0].name,
        artifact=merged[0][0].name,
        release_saving=saving,
        certainty="upper_bound" if _PYBIND11 in bindings else "estimate",
        evidence=evidence,
        names=outside,
        fix=" ".join(steps).format(minor=first, hex=f"0x03{first:02X}0000"),
        caveat="No download gets smaller, and calls into Python can be slower. Macros that read "
        "Python's structures leave no symbol, so only a build shows all that is in the way.",
    )


def _lowest(found: Audit, bindings: Collection[_Binding]) -> int:
    """With its switch a generator picks older calls, but there are none for buffers."""
    fixed = found.added if _BY_HAND in bindings else found.added.keys() & _BUFFERS
    return max(*(found.added[name] for name in fixed), *(b.lowest for b in bindings), 2)


def _why_it_stays(python: str) -> str:
    if _CPYTHON.fullmatch(python):
        return "older Pythons"
    if re.fullmatch(r"cp3\d+t", python):
        return "free-threaded Python"
    return "PyPy" if python.startswith("p") and "pypy" in python else "other ABIs"


def _binding_of(binary: Binary) -> _Binding:
    owners = {found.owner.lower() for found in binary.evidence}
    if known := next((_BINDINGS[name] for name in _BINDINGS if name in owners), None):
        return known
    return _PYBIND11 if _python_imports(binary) >= _PYBIND11_IMPORTS else _BY_HAND


def _python_imports(binary: Binary) -> set[str]:
    return {name for name in chain(*binary.imports.values()) if name.startswith(("Py", "_Py"))}


@cache
def _stable_symbols() -> dict[str, int]:
    from abi3info import DATAS, FUNCTIONS  # type: ignore[import-untyped]

    functions = {symbol.name: item.added.minor for symbol, item in FUNCTIONS.items()}
    return functions | {symbol.name: item.added.minor for symbol, item in DATAS.items()}


def _size(wheels: Sequence[Artifact]) -> int:
    return sum(wheel.metrics.file_size for wheel in wheels)
