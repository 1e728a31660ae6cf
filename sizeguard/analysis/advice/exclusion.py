"""The setting that keeps given files out of a wheel, for each build back end."""

import json
import re
from collections import Counter
from collections.abc import Collection, Iterable, Iterator

from sizeguard.analysis.advice.back_ends import back_end_of
from sizeguard.snapshot.model import Artifact
from sizeguard.system.grouping import grouped

_MOST_PATTERNS = 40
_DEEPEST = 32
_DEEPEST_SPELLED_OUT = 3
_INSTALL_PREFIX = re.compile(r"^[^/]+\.data/(?:purelib|platlib)/")
_ANYWHERE = "**/"


def exclusion_fix(artifact: Artifact, places: Collection[str], files: Collection[str]) -> str:
    """`places` are files, and folders with a final slash. `files` is all that they hold."""
    back_end = back_end_of(artifact)
    if not back_end:
        return "Leave them out of the package, in the tool that builds it."
    patterns = _patterns(artifact, places, set(files))
    rest = " Add the remaining ones likewise." if patterns[_MOST_PATTERNS:] else ""
    patterns = patterns[:_MOST_PATTERNS]
    if back_end == "setuptools":
        settings = " and ".join(_setuptools_settings(patterns))
        return f"In pyproject.toml, add {settings}. Then delete `build/`, which keeps them.{rest}"
    globs = [pattern + "**" * pattern.endswith("/") for pattern in patterns]
    # These may be matched in the source tree, where the package can lie in a folder such as src/.
    in_source = [glob if glob.startswith("*") else _ANYWHERE + glob for glob in globs]
    if back_end == "meson-python":
        # It matches whole install paths, and a folder that is installed whole by its bare name.
        whole = [glob.replace("**", "*") for glob in in_source]
        whole += [glob.removesuffix("/*") for glob in whole if glob.endswith("/*")]
        rest = (
            " For what lies inside an `install_subdir()`, use its `exclude_directories` or "
            f"`exclude_files`.{rest}"
        )
        setting = _setting("tool.meson-python.wheel", "exclude", json.dumps(whole))
    elif back_end == "scikit-build-core":
        setting = _setting("tool.scikit-build", "wheel.exclude", json.dumps(globs))
    elif back_end == "maturin":
        tables = ", ".join(f'{{ path = "{glob}", format = "wheel" }}' for glob in in_source)
        setting = _setting("tool.maturin", "exclude", f"[{tables}]")
    else:
        setting = _setting("tool.hatch.build.targets.wheel", "exclude", json.dumps(in_source))
        rest = f" Narrow any `artifacts` or `force-include` that names them.{rest}"
    return f"In pyproject.toml, add {setting}.{rest}"


def folders_of(path: str) -> list[str]:
    """From the outermost, each with its final slash."""
    parts = path.split("/", _DEEPEST)
    return ["/".join(parts[:depth]) + "/" for depth in range(1, len(parts))]


def _setting(table: str, key: str, value: str) -> str:
    return f"`{key} = {value}` under `[{table}]`"


def _patterns(artifact: Artifact, places: Collection[str], files: set[str]) -> list[str]:
    """A wildcard stands for several places or a deep one, unless it takes a file that stays."""
    staying = (member.path for member in artifact.members if member.path not in files)
    too_wide = {wildcard for path in staying for wildcard in _wildcards_over(path)}
    uses = Counter(wildcard for place in places for wildcard in _wildcards_for(place))
    patterns = []
    for place in places:
        fewest = 1 if place.count("/") > _DEEPEST_SPELLED_OUT else 2
        usable = (w for w in _wildcards_for(place) if uses[w] >= fewest and w not in too_wide)
        pattern = next(usable, _INSTALL_PREFIX.sub("", place))
        # Whatever else a name holds could end the string or the code span that it is printed in.
        patterns.append(re.sub(r"[^\w./+*-]", "?", pattern, flags=re.ASCII))
    return list(dict.fromkeys(patterns))


def _wildcards_for(place: str) -> list[str]:
    """The widest first."""
    parent, _, name = place.removesuffix("/").rpartition("/")
    if place.endswith("/"):
        # A name such as `data` would also take folders that are added later.
        return [f"{_ANYWHERE}{name}/"] if parent and "test" in name else []
    suffixes = [] if name[-1:].isdigit() else name.split(".")[1:]
    by_suffix = [f"*.{'.'.join(suffixes[-count:])}" for count in (1, 2) if count <= len(suffixes)]
    return [*by_suffix, _ANYWHERE + name]


def _wildcards_over(path: str) -> list[str]:
    return [f"{_ANYWHERE}{name}/" for name in path.split("/")[:-1]] + _wildcards_for(path)


def _setuptools_settings(patterns: list[str]) -> Iterator[str]:
    """A folder needs both: once it is no package, its files count as data of the one above."""
    folders = [p[:-1].replace("**", "*").replace("/", ".") for p in patterns if p.endswith("/")]
    if folders:
        packages = [name + below for name in folders for below in ("", ".*")]
        yield _setting("tool.setuptools.packages.find", "exclude", json.dumps(packages))
    if data := grouped(_as_package_data(patterns), lambda pair: pair[0]):
        lines = (
            f'`"{name}" = {json.dumps([g for _, g in pairs])}`' for name, pairs in data.items()
        )
        yield f"{', '.join(lines)} under `[tool.setuptools.exclude-package-data]`"


def _as_package_data(patterns: Iterable[str]) -> Iterator[tuple[str, str]]:
    """Pairs of a package and a pattern in it. Any package above a file may list it as data."""
    for pattern in patterns:
        below = "*" * pattern.endswith("/")
        if pattern.startswith(_ANYWHERE):
            name = pattern.removeprefix(_ANYWHERE)
            yield from (("*", name + below), ("*", f"*/{name}{below}"))
        elif pattern.startswith("*") or "/" not in pattern:
            yield "*", pattern
        else:
            for folder in folders_of(pattern.removesuffix("/")):
                yield folder[:-1].replace("/", "."), pattern.removeprefix(folder) + below
