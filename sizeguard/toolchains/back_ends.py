"""The table of build back ends: what each writes into a wheel, and its settings."""

import json
from collections.abc import Callable, Iterable, Iterator

from msgspec import Struct

from sizeguard.snapshot.model import Artifact
from sizeguard.system.grouping import grouped
from sizeguard.system.portable_paths import folders_of
from sizeguard.toolchains.languages import Setting

ANYWHERE = "**/"  # starts a pattern that matches in every folder
_IN_HOOK = "in the hatchling build hook that makes it"


class BackEnd(Struct, frozen=True, kw_only=True):
    """The defaults hold where none is known."""

    name: str | None = None
    generators: tuple[str, ...] = ()  # as the WHEEL file names it
    language: str = "c"  # of a binary that shows none
    settings: dict[str, dict[Setting, str]] = {}  # by language
    has_link_flags: bool = True
    uses_cmake: bool = False
    # Builds for macOS on one machine: `{apple}` is Apple's name for it, and `{arch}` ours.
    one_architecture: str = 'ARCHFLAGS="-arch {apple}"'
    # What keeps files out of the wheel, as it goes on from "In pyproject.toml, add ". A pattern
    # for a folder ends in a slash.
    exclude: Callable[[list[str]], str] | None = None


def _setting(table: str, key: str, value: object) -> str:
    return f"`{key} = {value if isinstance(value, str) else json.dumps(value)}` under `[{table}]`"


def _globs(patterns: list[str]) -> list[str]:
    return [pattern + "**" * pattern.endswith("/") for pattern in patterns]


def _source_globs(patterns: list[str]) -> list[str]:
    """For matching in the source tree, where the package can lie in a folder such as src/."""
    return [glob if glob.startswith("*") else ANYWHERE + glob for glob in _globs(patterns)]


def _setuptools_exclusion(patterns: list[str]) -> str:
    """A folder needs both: once it is no package, its files count as data of the one above."""
    folders = [p[:-1].replace("**", "*").replace("/", ".") for p in patterns if p.endswith("/")]
    settings = []
    if packages := [name + below for name in folders for below in ("", ".*")]:
        settings.append(_setting("tool.setuptools.packages.find", "exclude", packages))
    if data := grouped(_as_package_data(patterns), lambda pair: pair[0]):
        lines = (
            f'`"{name}" = {json.dumps([g for _, g in pairs])}`' for name, pairs in data.items()
        )
        settings.append(f"{', '.join(lines)} under `[tool.setuptools.exclude-package-data]`")
    return f"{' and '.join(settings)}. Then delete `build/`, which keeps them."


def _as_package_data(patterns: Iterable[str]) -> Iterator[tuple[str, str]]:
    """Pairs of a package and a pattern in it. Any package above a file may list it as data."""
    for pattern in patterns:
        below = "*" * pattern.endswith("/")
        if pattern.startswith(ANYWHERE):
            name = pattern.removeprefix(ANYWHERE)
            yield from (("*", name + below), ("*", f"*/{name}{below}"))
        elif pattern.startswith("*") or "/" not in pattern:
            yield "*", pattern
        else:
            for folder in folders_of(pattern.removesuffix("/")):
                yield folder[:-1].replace("/", "."), pattern.removeprefix(folder) + below


def _scikit_build_exclusion(patterns: list[str]) -> str:
    return f"{_setting('tool.scikit-build', 'wheel.exclude', _globs(patterns))}."


def _meson_exclusion(patterns: list[str]) -> str:
    """It matches whole install paths, and a folder that is installed whole by its bare name."""
    whole = [glob.replace("**", "*") for glob in _source_globs(patterns)]
    whole += [glob.removesuffix("/*") for glob in whole if glob.endswith("/*")]
    return (
        f"{_setting('tool.meson-python.wheel', 'exclude', whole)}. For what lies inside an "
        "`install_subdir()`, use its `exclude_directories` or `exclude_files`."
    )


def _maturin_exclusion(patterns: list[str]) -> str:
    tables = (f'{{ path = "{glob}", format = "wheel" }}' for glob in _source_globs(patterns))
    return _setting("tool.maturin", "exclude", f"[{', '.join(tables)}]") + "."


def _hatchling_exclusion(patterns: list[str]) -> str:
    setting = _setting("tool.hatch.build.targets.wheel", "exclude", _source_globs(patterns))
    return f"{setting}. Narrow any `artifacts` or `force-include` that names them."


BACK_ENDS = (
    BackEnd(
        name="setuptools",
        generators=("setuptools", "bdist_wheel"),
        settings={
            "c": {
                "strip": "or for setuptools add `{flag}` to the extension's `extra_link_args`",
                "release": "Look for a debug flag in CFLAGS, or add `{flag}` to "
                "`extra_compile_args`.",
            },
            "rust": {"release": "Set `debug=False` on the `RustExtension`"},
        },
        exclude=_setuptools_exclusion,
    ),
    BackEnd(
        name="scikit-build-core",
        generators=("scikit-build-core",),
        settings={
            "c": {
                "strip": "or for scikit-build-core set `install.strip = true` under "
                "`[tool.scikit-build]`",
                "release": 'Set `cmake.build-type = "Release"` under `[tool.scikit-build]`.',
            }
        },
        uses_cmake=True,
        one_architecture="-DCMAKE_OSX_ARCHITECTURES={apple}",
        exclude=_scikit_build_exclusion,
    ),
    BackEnd(
        name="meson-python",
        generators=("meson",),
        settings={
            "c": {
                "strip": "or for meson-python add `link_args: '{flag}'` to the target in "
                "meson.build",
                "release": 'Set `setup = ["-Dbuildtype=release"]` under '
                "`[tool.meson-python.args]`.",
            }
        },
        exclude=_meson_exclusion,
    ),
    BackEnd(
        name="maturin",
        generators=("maturin",),
        language="rust",
        settings={
            "rust": {
                "strip": "or for maturin set `strip = true` under `[tool.maturin]`",
                "release": "Build with `maturin build --release`",
            }
        },
        one_architecture="--target {arch}-apple-darwin",
        exclude=_maturin_exclusion,
    ),
    BackEnd(
        name="hatchling",
        generators=("hatchling",),
        settings={"c": {"strip": _IN_HOOK}, "rust": {"strip": _IN_HOOK}},
        has_link_flags=False,
        exclude=_hatchling_exclusion,
    ),
)


def back_end_of(artifact: Artifact | None) -> BackEnd:
    generator = artifact.wheel.generator if artifact and artifact.wheel else None
    return next((it for it in BACK_ENDS if generator in it.generators), BackEnd())
