"""Libraries of any size, assembled to look like compiled C++ and to have the shapes that hurt.

Each source file has a class with type information, a path and a function's name as literals, and
eight functions. Its `step` calls the next file's, so one chain runs through the whole library. It
also calls a function of namespace `payload`, and a `log` that all files share. Two functions are
the same in every file.
"""

import shutil
import subprocess
import zipfile
import zlib
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import NamedTuple

FUNCTIONS_IN_A_FILE = 8
_FILES_IN_A_NAMESPACE = 8
_FILES_FOR_AN_EDIT = 10
_OWN_EXPORTS, _COMMON_EXPORTS = 200, 50
_VIRTUAL = ("Append", "Finish", "Reset")
_SAME = ("Size", "Empty")
_Mangle = Callable[..., str]


class Function(NamedTuple):
    name: str
    code: list[str]


def linux(cache: Path, functions: int, is_edited: bool = False) -> Path:
    """Return a folder with `named.so`, `stripped.so` and `library.map`.

    The edited library has one source file in ten changed, and its halves in the other order.
    """
    numbers = list(range(functions // FUNCTIONS_IN_A_FILE))
    count, middle = len(numbers), len(numbers) // 2 * is_edited
    source = (
        ".section .note.GNU-stack\n.globl entry",
        *map(_elf_function, _shared(_itanium)),
        *(_elf_file(number, count, is_edited) for number in numbers[middle:] + numbers[:middle]),
    )
    return _built(
        cache / f"linux-{functions}{'-edited' * is_edited}",
        source,
        "as library.s -o library.o",
        "ld.lld -shared --eh-frame-hdr library.o -o named.so -Map=library.map",
        "strip named.so -o stripped.so",
    )


def windows(cache: Path, functions: int) -> Path:
    """Return a folder with `library.dll`, `library.pdb` and `library.map`."""
    count = functions // FUNCTIONS_IN_A_FILE
    source = (
        '.section .debug$S,"dr"\n.long 4',
        *map(_coff_function, _shared(_microsoft)),
        *(_coff_file(number, count) for number in range(count)),
    )
    return _built(
        cache / f"windows-{functions}",
        source,
        "clang --target=x86_64-windows-msvc -c library.s -o library.o",
        "lld-link /dll /noentry /nodefaultlib /export:entry /debug library.o /out:library.dll /map",
    )


def renamed(cache: Path, folder: Path, binaries: int) -> list[Path]:
    """Write an old and a new wheel whose libraries only their exports can pair.

    Some exports are in every library, as those of the standard library's templates are.
    """
    owners = ["module000000"] * _OWN_EXPORTS + ["std"] * _COMMON_EXPORTS
    names = [_itanium(owner, f"call{number}") for number, owner in enumerate(owners)]
    functions = (Function(name, [f"mov ${number}, %eax"]) for number, name in enumerate(names))
    source = (
        ".section .note.GNU-stack",
        f".globl {','.join(names)}",
        *map(_elf_function, functions),
    )
    commands = "as library.s -o library.o", "ld.lld -shared -s library.o -o library.so"
    library = (_built(cache / "module", source, *commands) / "library.so").read_bytes()
    wheels = [folder / f"modules-{binaries}.{n}-py3-none-linux_x86_64.whl" for n in (0, 1)]
    for wheel, prefix in zip(wheels, ("old", "new"), strict=True):
        with zipfile.ZipFile(wheel, "w", zipfile.ZIP_DEFLATED) as archive:
            for number in range(binaries):
                content = library.replace(b"module000000", b"module%06d" % number)
                archive.writestr(f"modules/{prefix}{number}.so", content)
    return wheels


def _built(stem: Path, source: tuple[str, ...], *commands: str) -> Path:
    text = "\n".join(source) + "\n"
    folder = stem.with_name(f"{stem.name}-{zlib.crc32((text + str(commands)).encode()):08x}")
    if not folder.exists():
        stem.mkdir(parents=True, exist_ok=True)
        (stem / "library.s").write_text(text)
        for command in commands:
            subprocess.run(command.split(), cwd=stem, check=True)
        for name in ("library.s", "library.o"):
            (stem / name).unlink()
        shutil.move(stem, folder)
    return folder


def _itanium(*path: str) -> str:
    return f"_Z{_nested(*path)}v"


def _nested(*path: str) -> str:
    return "N" + "".join(f"{len(name)}{name}" for name in path) + "E"


def _microsoft(*path: str) -> str:
    return f'"?{"@".join(reversed(path))}@@YAXXZ"'


def _class(number: int) -> tuple[str, str]:
    return f"module{number // _FILES_IN_A_NAMESPACE}", f"Builder{number}"


def _shared(mangle: _Mangle) -> list[Function]:
    return [
        Function("entry", [f"call {mangle(*_class(0), 'step')}"]),
        Function(mangle("base", "log"), ["mov $1, %eax"]),
    ]


def _functions(number: int, count: int, mangle: _Mangle, is_edited: bool) -> Iterator[Function]:
    owner, payload = _class(number), mangle("payload", f"load{number}")
    edit = ["add $7, %eax"] * (is_edited and number % _FILES_FOR_AN_EDIT == 0)
    following = mangle(*_class((number + 1) % count), "step")
    callees = (following, mangle(*owner, "Make"), payload, mangle("base", "log"))
    calls = [f"call {callee}" for callee in callees]
    yield Function(mangle(*owner, "step"), [f"lea .Lpath{number}(%rip), %rcx", *calls, *edit])
    calls = [f"call {mangle(*owner, name)}" for name in _SAME]
    yield Function(mangle(*owner, "Make"), [f"lea .Lslots{number}(%rip), %rcx", *calls])
    for name in _SAME:
        yield Function(mangle(*owner, name), ["mov 8(%rcx), %rax", "sub (%rcx), %rax"])
    # Half the paths get their owner from their class, and the others have to ask their folder.
    assertion = [f"lea .Lpath{number}(%rip), %rcx"] * (number % 2)
    for size, name in enumerate(_VIRTUAL, 1):
        yield Function(mangle(*owner, name), [f"imul ${number}, %eax"] * size + assertion + edit)
    yield Function(payload, [f"lea .Lname{number}(%rip), %rcx", *edit])


def _literals(number: int) -> str:
    return (
        f'.Lpath{number}: .asciz "/project/src/builder{number}.cc"\n'
        f'.Lname{number}: .asciz "void payload::load{number}()"'
    )


def _body(function: Function) -> str:
    return "\n".join([*function.code, "pop %rbp", "ret"])


def _elf_function(function: Function) -> str:
    name = function.name
    return (
        f".text\n.type {name},@function\n{name}:\n.cfi_startproc\npush %rbp\n"
        f"{_body(function)}\n.cfi_endproc\n.size {name},.-{name}"
    )


def _elf_file(number: int, count: int, is_edited: bool) -> str:
    owner = _class(number)
    kind, slots = _nested(*owner), ",".join(_itanium(*owner, name) for name in _VIRTUAL)

    def variable(name: str, content: str) -> str:
        return f".type {name},@object\n{name}: {content}\n.size {name},.-{name}"

    lines = (
        *map(_elf_function, _functions(number, count, _itanium, is_edited)),
        ".section .rodata",
        _literals(number),
        variable(f"_ZTS{kind}", f'.asciz "{kind}"'),
        ".section .data.rel.ro\n.p2align 3",
        variable(f"_ZTI{kind}", f".quad _ZTVN10__cxxabiv117__class_type_infoE+16, _ZTS{kind}"),
        variable(f"_ZTV{kind}", f".quad 0, _ZTI{kind}\n.Lslots{number}: .quad {slots}"),
    )
    return "\n".join(lines)


def _coff_function(function: Function) -> str:
    """With an unwind record, and CodeView's S_GPROC32 and S_END."""
    name = function.name
    spelled = "::".join(reversed(name.strip('"?').partition("@@")[0].split("@")))
    return (
        f".text\n.globl {name}\n{name}:\n.seh_proc {name}\npush %rbp\n.seh_pushreg %rbp\n"
        f".seh_endprologue\n{_body(function)}\n1:\n.seh_endproc\n"
        f'.section .debug$S,"dr"\n.long 0xf1, 4f-2f\n2: .short 3f-2b-2, 0x1110\n'
        f".long 0, 0, 0, 1b-{name}, 0, 0, 0\n.secrel32 {name}\n.secidx {name}\n.byte 0\n"
        f'.asciz "{spelled}"\n.p2align 2\n3: .short 2, 6\n4:'
    )


def _coff_file(number: int, count: int) -> str:
    owner = _class(number)
    table = f'"??_7{owner[1]}@{owner[0]}@@6B@"'
    slots = ",".join(_microsoft(*owner, name) for name in _VIRTUAL)
    lines = (
        *map(_coff_function, _functions(number, count, _microsoft, is_edited=False)),
        '.section .rdata,"dr"',
        _literals(number),
        f".p2align 3\n.globl {table}\n{table}:\n.Lslots{number}: .quad {slots}",
    )
    return "\n".join(lines)
