"""fixtures/wireproto as a DLL with one export and a symbol table, for both C++ ABIs."""

import re
import subprocess
from pathlib import Path

_LIBRARY = Path(__file__).resolve().parents[2] / "fixtures" / "wireproto"
_MINGW = "x86_64-w64-mingw32-g++-posix"
_FLAGS = ["-std=c++17", "-O2", "-w", f"-I{_LIBRARY}/include", f"-I{_LIBRARY}/src"]
_ENTRY = 'extern "C" __declspec(dllexport) int PyInit_wireproto() { return 0; }\n'


def _run(folder: Path, *command: str | Path) -> str:
    done = subprocess.run(command, cwd=folder, input="", capture_output=True, text=True)
    if done.returncode:
        raise RuntimeError(f"{command[0]} failed:\n{done.stderr}")
    return done.stdout + done.stderr


def _compiled(folder: Path, *compiler: str) -> list[Path]:
    """All but the parts that need OpenSSL or POSIX files."""
    folder.mkdir(parents=True)
    (folder / "entry.cpp").write_text(_ENTRY)
    sources = sorted(_LIBRARY.glob("src/*/*.cpp"))
    portable = [s for s in sources if not re.search(r"openssl/|unistd|fcntl|sys/", s.read_text())]
    _run(folder, *compiler, *_FLAGS, "-c", "entry.cpp", *portable)
    return sorted(folder.glob("*.o"))


def _import_library(folder: Path, objects: list[Path], containing: str = "") -> str:
    """The DLL is never loaded, so whatever it lacks may come from one that does not exist."""
    needed, defined = (
        set(_run(folder, "llvm-nm", "--just-symbol-name", option, *objects).split())
        for option in ("--undefined-only", "--defined-only")
    )
    defined.add("__ImageBase")  # by the linker
    names = sorted({name.removeprefix("__imp_") for name in needed - defined if containing in name})
    lines = ["LIBRARY runtime.dll", "EXPORTS", *(f'"{name}"' for name in names)]
    (folder / "runtime.def").write_text("\n".join(lines))
    _run(folder, "llvm-dlltool", "-m", "i386:x86-64", "-d", "runtime.def", "-l", "runtime.lib")
    return "runtime.lib"


def mingw(folder: Path) -> Path:
    objects = _compiled(folder, _MINGW)
    imports = _import_library(folder, objects, "wireproto")
    _run(folder, _MINGW, "-shared", *objects, imports, "-o", "wireproto.dll")
    return folder / "wireproto.dll"


def msvc(folder: Path) -> Path:
    """Clang gives Microsoft's ABI. Its C++ library is not at hand, so the headers are MinGW's."""
    search = _run(folder.parent, _MINGW, "-xc++", "-E", "-v", "-")
    headers = [
        f"-isystem{path}" for path in re.findall(r"(?m)^ (/\S*(?:c\+\+\S*|32/include))$", search)
    ]
    like_gcc = ["-fgnuc-version=12", "-fno-ms-compatibility", "-fms-compatibility-version=0"]
    like_gcc += ["-fno-delayed-template-parsing", "-D__MINGW32__", "-D__MINGW64__"]
    like_gcc += ["-D__declspec=__declspec", "-D__cdecl=__cdecl"]
    objects = _compiled(folder, "clang++", "--target=x86_64-pc-windows-msvc", *like_gcc, *headers)
    options = ["/dll", "/noentry", "/nodefaultlib", "/debug:symtab", "/opt:noref,icf"]
    imports = _import_library(folder, objects)
    _run(folder, "lld-link", *options, *objects, imports, "/out:wireproto.dll")
    return folder / "wireproto.dll"
