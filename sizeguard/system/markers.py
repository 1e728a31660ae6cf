"""What the markers of Python's requirements say of a system and of an implementation."""

from typing import NamedTuple


class System(NamedTuple):
    sys_platform: str
    platform_system: str
    os_name: str = "posix"


class Implementation(NamedTuple):
    implementation_name: str
    platform_python_implementation: str


SYSTEMS = {
    "linux": System("linux", "Linux"),
    "musllinux": System("linux", "Linux"),
    "macos": System("darwin", "Darwin"),
    "windows": System("win32", "Windows", "nt"),
    "ios": System("ios", "iOS"),
}
IMPLEMENTATIONS = {"cp": Implementation("cpython", "CPython"), "pp": Implementation("pypy", "PyPy")}
