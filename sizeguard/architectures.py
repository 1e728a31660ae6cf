"""One spelling for each architecture, whatever the format or the user calls it."""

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
}
ARCHITECTURES = tuple(_SPELLINGS)
_CANONICAL = {other: name for name, others in _SPELLINGS.items() for other in (name, *others)}


def canonical_arch(text: str) -> str | None:
    return _CANONICAL.get(text.lower())
