"""Rules about files that need not ship: tests, bytecode, generated sources and debug files."""

from collections import Counter
from collections.abc import Iterator, Mapping, Sequence

from sizeguard.analysis.advice.exclusion import exclusion_fix
from sizeguard.analysis.advice.result import Suggestion
from sizeguard.snapshot.model import Artifact, Member, is_bytecode
from sizeguard.system.globs import Matcher
from sizeguard.system.grouping import grouped
from sizeguard.system.patterns import lazy_pattern
from sizeguard.system.portable_paths import folders_of
from sizeguard.system.wording import counted, percent

_TEST_FOLDER = lazy_pattern(r"(?i)(^|/)_?(unit_?)?(tests?|test[-_]?data)/$")
_DATA_FOLDER = lazy_pattern(r"(?i)(^|/)tests?/(data|fixtures)/$")
_HEADERS_OR_METADATA = lazy_pattern(r"(^|/)include/|\.dist-info/")
_TEST_MODULE = lazy_pattern(r"(^|/)(test_[^/]*|[^/]*_tests?)\.py$")
_TEST_HELPER = lazy_pattern(r"(?<!tests)/test_(util|helper|case|base|client)\w*\.py$")
_SOURCE = lazy_pattern(r"(?s)(.*)\.(?:c|cc|cpp|cxx)")
_SMALLEST_CYTHON_OUTPUT = 100_000  # its support code alone is larger
_DEBUG_BUNDLE = lazy_pattern(r"(?s).*?\.dSYM/")


def shipped_tests(artifact: Artifact, is_silenced: Matcher) -> Iterator[Suggestion]:
    members = artifact.members
    if artifact.distributions:  # what else lies there, such as Python's own `unittest`, stays
        members = [members[index] for item in artifact.distributions for index in item.files]
    elif artifact.kind not in ("wheel", "conda"):
        return
    imported = {folder for module in artifact.imported_tests for folder in folders_of(f"{module}/")}
    folders = _test_folders(members) - imported
    found = (
        (next((folder for folder in folders_of(member.path) if folder in folders), None), member)
        for member in artifact.members
    )
    places = _places([(folder, member) for folder, member in found if folder], is_silenced)
    yield from leaving_out(
        artifact,
        places,
        "tests and their data",
        "Shipping them is right if users run them on the installed package, or import from them.",
    )


def bytecode(artifact: Artifact, is_silenced: Matcher) -> Iterator[Suggestion]:
    if artifact.kind not in ("wheel", "directory") and not artifact.distributions:
        return
    found = [(f"{m.path.rpartition('/')[0]}/", m) for m in artifact.members if is_bytecode(m.path)]
    yield from leaving_out(
        artifact,
        _places(found, is_silenced),
        "bytecode that Python can write again",
        "The first import is slower without it, and so is every start on a read-only disk.",
    )


def generated_sources(artifact: Artifact, is_silenced: Matcher) -> Iterator[Suggestion]:
    """Known by the files beside them, since a snapshot holds no content."""
    paths = {member.path for member in artifact.members}
    modules = {_stem(b.path) for b in artifact.binaries if b.path.endswith((".so", ".pyd"))}
    if not modules or artifact.kind not in ("wheel", "conda"):
        return

    def is_generated(member: Member) -> bool:
        if not (source := _SOURCE.fullmatch(member.path)):
            return False
        folder, slash, name = source[1].rpartition("/")
        from_swig = name.endswith("_wrap") and f"{folder}{slash}_{name[:-5]}" in modules
        is_compiled = source[1] in modules and member.size >= _SMALLEST_CYTHON_OUTPUT
        return from_swig or is_compiled or f"{source[1]}.pyx" in paths

    found = [(member.path, member) for member in artifact.members if is_generated(member)]
    yield from leaving_out(
        artifact,
        _places(found, is_silenced),
        "C or C++ that looks generated for an extension module",
        "Only the sdist needs them, unless the package compiles them when it runs.",
    )


def debug_files(artifact: Artifact, is_silenced: Matcher) -> Iterator[Suggestion]:
    if not artifact.binaries:  # then it is a package of debug files
        return
    debug = {unread.path for unread in artifact.unopened if unread.kind == "debug"}
    found = []
    for member in artifact.members:
        if bundle := _DEBUG_BUNDLE.match(member.path):
            found.append((bundle[0], member))
        elif member.path in debug:
            found.append((member.path, member))
    yield from leaving_out(
        artifact,
        _places(found, is_silenced),
        "debug information that only a debugger reads",
        "Publish them separately, unless users need names in their own crash reports.",
    )


def leaving_out(
    artifact: Artifact, places: Mapping[str, Sequence[Member]], what: str, caveat: str
) -> Iterator[Suggestion]:
    """`places` has the members of each folder, and each lone file under its own path."""
    sizes = {member.path: member.size for members in places.values() for member in members}
    if not (saving := sum(sizes.values())):
        return
    names = sorted(places, key=lambda place: -sum(member.size for member in places[place]))
    share = percent(saving, artifact.metrics.installed_size)
    yield Suggestion(
        subject=names[0],
        claims=file_claims(sizes),
        removed_files=list(sizes),
        certainty="exact",
        evidence=f"It ships {what}, in {counted(len(sizes), 'file')} and {share} of the "
        "installed size:",
        names=names,
        fix=exclusion_fix(artifact, names, sizes),
        caveat=f"{caveat} To keep them, list them in the budget file under "
        "`[advice.ignore_paths]`.",
    )


def is_in_test_folder(path: str) -> bool:
    return any(map(_TEST_FOLDER.search, folders_of(path)))


def file_claims(sizes: Mapping[str, int]) -> dict[str, dict[int, int]]:
    """Every rule claims a file under one key, so that it counts once."""
    return {f"file {path}": {0: size} for path, size in sizes.items()}


def _places(found: list[tuple[str, Member]], is_silenced: Matcher) -> dict[str, list[Member]]:
    """A folder that holds a file to keep gives way to the largest parts of it that hold none."""
    silenced = {member.path for _, member in found if is_silenced(member.path)}
    staying = {folder for path in silenced for folder in folders_of(path)}

    def place_of(pair: tuple[str, Member]) -> str:
        place, member = pair
        inner = (f for f in folders_of(member.path) if f.startswith(place) and f not in staying)
        return next(inner, member.path)

    places = grouped((pair for pair in found if pair[1].path not in silenced), place_of)
    return {place: [member for _, member in pairs] for place, pairs in places.items()}


def _test_folders(members: Sequence[Member]) -> set[str]:
    """A folder of code without test modules is a library for writing tests, as `django.test` is."""
    candidates: set[str] = set()
    modules: Counter[str] = Counter()
    tests: Counter[str] = Counter()
    for member in members:
        path = member.path
        if "test" not in path.lower() or _HEADERS_OR_METADATA.search(path):
            continue
        folders = [f for f in folders_of(path) if _TEST_FOLDER.search(f) or _DATA_FOLDER.search(f)]
        candidates.update(folders)
        if member.size and path.endswith((".py", ".so", ".pyd")):
            modules.update(folders)
            if _TEST_MODULE.search(path) and not _TEST_HELPER.search(path):
                tests.update(folders)
    return {
        folder
        for folder in candidates
        if tests[folder] * 10 >= modules[folder]
        or folder.lower().endswith("data/")
        or (folder.endswith("tests/") and tests[folder])
    }


def _stem(path: str) -> str:
    folder, slash, name = path.rpartition("/")
    return folder + slash + name.partition(".")[0]
