"""Names without what changes from one release to the next: versions, ABI tags and hashes."""

import re
from typing import TYPE_CHECKING

from sizeguard.formats import traits_of
from sizeguard.snapshot.model import Artifact, Binary
from sizeguard.system.patterns import lazy_pattern

if TYPE_CHECKING:
    from packaging.version import Version

# A commit id, a content hash or a date. It has a digit, which "defaced" lacks.
_HASH = r"(?<![a-zA-Z\d])(?!ed25519)[gh]?(?=[a-f]*\d)[\da-f]{7,64}(?![a-zA-Z\d])"
_DATE = r"\d{4}-\d\d-\d\d"
_VERSIONED_FOLDER = lazy_pattern(
    rf"^([^/]+?)-(?:v?\d+(?:\.[^/]*?)?|(?:{_HASH}|{_DATE})[^/]*?)(\.dist-info|\.data|)(?=/)"
)
_ABI_TAG = lazy_pattern(r"\.(?:abi3t?|(?:cpython-|cp|pypy|graalpy)\d[\w-]*)(?=\.(?:so|pyd)$)")
# Each part starts with a digit, as in .so.1.1.1k and .so.3.0.0-beta2; .so.1.debug is no library.
_SO_VERSION = r"(?:\.\d[\w+~-]*)+(?:\.(?:dev|rc|alpha|beta|git)\d*)?"
_LIBRARY = lazy_pattern(rf"(?i)\.(?:so(?:{_SO_VERSION})?|dylib|dll|pyd)$")
_BINARY = lazy_pattern(r"(.*/|)(?:lib)?([^/.]+)[^/]*\.(?:so|pyd|dylib|dll)(?:\.\d+){0,4}")
_LONGEST_PATH = 500  # matching a longer one could take long
# From a repair tool, from cffi's checksums, or anywhere else in the name, as mypyc puts one first.
_LIBRARY_HASH = lazy_pattern(
    r"-(?:[0-9a-f]{8}|[0-9a-f]{16}|[0-9a-f]{32})(?=[-.])"
    rf"|(?<=^_cffi_)\w*_x?[\da-f]+x[\da-f]+(?=\.)|[-_.]?{_HASH}(?=.*\.(?i:so|dylib|dll|pyd)\b)"
)
# A number that is part of a word, as in libpng16 or sha256, names another library.
_LIBRARY_VERSION = lazy_pattern(
    rf"(?<=\.so){_SO_VERSION}$"
    r"|(?:\.\d+|-\d+(?=\.\d))+(?:[a-z]{1,2}\d*|\.dev)?(?=\.(?:so|dylib)\b)"
    r"|-\d{1,2}(?:_\d{1,2})?(?=(?:-x64|-arm64)?\W?\.dll$)"
    r"|(?:(?<=^python3)|(?<=^libpython3))\d+t?(?=\.dll$)"
)
RELEASE = r"v?\d+(?:\.\d+)+(?:[-.]?(?:a|b|rc|alpha|beta|dev|post)\.?\d+)*"
# With what git, Debian and conda put after it: `-4-g1a2b3c4-dirty`, `+git1`, `-py312h1a2b3c4_0`.
_ARCHIVE_VERSION = lazy_pattern(
    rf"[-_](?:{RELEASE}|{_HASH}|{_DATE})"
    rf"(?:(?:-\d+)?[-_.+~]{_HASH}(?:_\d+(?=\.))?|\.d\d{{8}}|[+~][a-zA-Z\d]+|-\d+(?=_)"
    r"|-py\d+h[\da-f]{7}_\d+|[-_.](?:dirty|dev|alpha|beta|rc|nightly|SNAPSHOT)(?![a-zA-Z\d]))*"
)
_PLATFORM = lazy_pattern(
    r"(?:(macosx|musllinux|manylinux|ios|android|pyodide|(?:py)?emscripten)[\d_]*|(linux|win)_?)(.*)"
)
_MANYLINUX_ALIASES = {
    "manylinux1": "manylinux_2_5",
    "manylinux2010": "manylinux_2_12",
    "manylinux2014": "manylinux_2_17",
}
_SYSTEMS = {"manylinux": "linux", "macosx": "macos", "win": "windows"}
_SYSTEMS |= dict.fromkeys(("pyodide", "pyemscripten"), "emscripten")
_KNOWN_SYSTEMS = (*_SYSTEMS.values(), "musllinux", "android", "ios")
# One spelling for each architecture, and what the formats and their users also call it.
_SPELLINGS = {
    "x86_64": ("amd64", "x64", "x86-64"),
    "x86_64h": (),
    "x86": ("i386", "i686", "win32"),
    "aarch64": ("arm64",),
    "arm64e": (),
    "arm64_32": (),
    "arm64ec": (),
    "arm64x": (),
    "armv6": (),
    "armv7s": (),
    "armv7k": (),
    "arm": ("armv7", "armv7l", "armv6l", "armhf"),
    "ppc": ("powerpc",),
    "ppc64": (),
    "ppc64le": (),
    "s390": (),
    "s390x": (),
    "riscv32": (),
    "riscv64": (),
    "loongarch64": (),
    "mips": (),
    "mips64": (),
    "sparc": (),
    "sparcv9": (),
    "amdgpu": (),
    "cuda": (),
    "bpf": (),
    "wasm32": (),
    "wasm64": (),
}
ARCHITECTURES = tuple(_SPELLINGS)
# What only a wheel's tag has in the place of an architecture.
_TAG_ENDINGS = (
    "universal2",
    *("arm64_v8a", "armeabi_v7a"),
    *("arm64_iphoneos", "arm64_iphonesimulator", "x86_64_iphonesimulator"),
)
_CANONICAL = {other: name for name, others in _SPELLINGS.items() for other in (name, *others)}


def without_release(path: str, stand_in: str = "") -> str:
    """Absorb a new `.dist-info` name, ABI tag and hash. `stand_in` replaces each."""
    path = _VERSIONED_FOLDER.sub(lambda match: match[1] + stand_in + match[2], path)
    folder, slash, name = path.rpartition("/")
    if _LIBRARY.search(name):
        name = _ABI_TAG.sub(stand_in, _LIBRARY_HASH.sub(stand_in, name))
    return folder + slash + name


def without_version(path: str, stand_in: str = "") -> str:
    """Absorb a library's version too: `libarrow.so.1801` is `libarrow.so`."""
    folder, slash, name = without_release(path, stand_in).rpartition("/")
    return folder + slash + _LIBRARY_VERSION.sub(stand_in, name)


def major_version_only(path: str) -> str:
    """`libz.so.1.3` is `libz.so.1`."""
    folder, slash, name = without_release(path).rpartition("/")
    return folder + slash + _LIBRARY_VERSION.sub(lambda m: m[0][0] + m[0][1:].split(".")[0], name)


def archive_without_version(name: str, stand_in: str = "") -> str:
    return _ARCHIVE_VERSION.sub(stand_in, without_version(name, stand_in))


def dependency_key(name: str) -> str:
    return without_version(name.rpartition("/")[2].lower())


def distribution_key(name: str) -> str:
    """The canonical form of a name, or of a pattern for names."""
    return re.sub(r"[-_.]+", "-", name).lower()


def platform_of(artifact: Artifact) -> str:
    """As `linux-x86_64`, whatever the oldest system that it supports."""
    if not artifact.wheel or not artifact.wheel.tags:
        # GPU files and WebAssembly modules say nothing of where the native code beside them runs.
        native = [
            b for b in artifact.binaries if not (b.is_gpu_file or traits_of(b.format).is_portable)
        ]
        own = native or [binary for binary in artifact.binaries if not binary.is_gpu_file]
        if artifact.distributions:
            # Packages carry programs and libraries for other systems, as pip does its launchers.
            libraries = [binary for binary in own if binary.kind == "library"]
            own = [binary for binary in libraries if binary.path == libraries[0].path]
        systems = {f"{traits_of(b.format).system}-{b.arch}" for b in own}
        return "+".join(sorted(systems))
    return "+".join(sorted({platform_in(tag.rpartition("-")[2]) for tag in artifact.wheel.tags}))


def platform_tags(artifact: Artifact) -> frozenset[str]:
    """A wheel's exact platform tags, each in one spelling."""
    tags = (tag.rpartition("-")[2] for tag in (artifact.wheel.tags if artifact.wheel else ()))
    return frozenset(map(spelled_once, tags))


def spelled_once(platform_tag: str) -> str:
    head, mark, rest = platform_tag.partition("_")
    return _MANYLINUX_ALIASES.get(head, head) + mark + rest


def version_of(artifact: Artifact) -> "Version | None":
    """A wheel's version, or the one in any other artifact's name."""
    from packaging.version import InvalidVersion, Version

    name = without_release(artifact.name.rpartition("/")[2])
    found = re.search(f"[-_]{RELEASE}", name) or _LIBRARY_VERSION.search(name)
    found = found or re.search(f"[-_]{RELEASE}", artifact.name.rpartition("/")[0])
    in_name = found[0].lstrip("-_.") if found else ""
    try:
        return Version(artifact.wheel.version if artifact.wheel else in_name)
    except InvalidVersion:
        return None


def folder_of(name: str) -> str:
    """The folder in an artifact's name, without versions."""
    return _ARCHIVE_VERSION.sub("", name.rpartition("/")[0])


def python_of(artifact: Artifact) -> str:
    """A wheel's Python and ABI tags, as `cp312` or `cp312-abi3`."""
    if not artifact.wheel or not artifact.wheel.tags:
        return ""
    python, _, abi = artifact.wheel.tags[0].rpartition("-")[0].partition("-")
    return python if abi == "none" else abi if abi.startswith(python) else f"{python}-{abi}"


def project_of(artifact: Artifact) -> str:
    return artifact.wheel.distribution if artifact.wheel else archive_without_version(artifact.name)


def platform_in(tag: str) -> str:
    if tag == "win32":
        return "windows-x86"
    match = _PLATFORM.fullmatch(tag)
    if not match:
        return tag
    system = match[1] or match[2]
    return f"{_SYSTEMS.get(system, system)}-{canonical_arch(match[3]) or match[3]}"


def platform_named(text: str) -> str | None:
    """As `platform_of` spells a platform's tag or name. None if it is no known one."""
    name = platform_in(as_platform_tag(text))
    system, _, arch = name.partition("-")
    is_known = system in _KNOWN_SYSTEMS and arch in (*ARCHITECTURES, *_TAG_ENDINGS)
    return name if is_known or name == "any" else None


def as_platform_tag(platform: str) -> str:
    """Reports call "win_amd64" "windows-x86_64"."""
    tag = re.sub(r"[-.]", "_", platform.lower())
    return re.sub(r"^macos_", "macosx_", re.sub(r"^windows_", "win_", tag))


def target_name(artifact: Artifact, binary: Binary, is_slice: bool) -> str:
    """How findings and advice name a binary: "ARTIFACT:BINARY", with " (ARCH)" for a slice."""
    name = artifact.name if artifact.kind == "binary" else f"{artifact.name}:{binary.path}"
    return f"{name} ({binary.arch})" if is_slice else name


def canonical_arch(text: str) -> str | None:
    return _CANONICAL.get(text.lower())


def on_any_platform(path: str) -> str:
    """The same for one binary in the wheels of every platform."""
    match = _BINARY.fullmatch(path) if len(path) <= _LONGEST_PATH else None
    return f"{match[1]}{match[2]}.*" if match else path
