"""Write steps into a project's own build files, for the platform and compiler that were tried."""

import difflib
import platform
import re
import tomllib
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from pathlib import PurePosixPath
from typing import Any, NamedTuple

import msgspec
import tomlkit
from tomlkit.exceptions import TOMLKitError

from sizeguard.errors import InputError
from sizeguard.toolchains.compilers import RUSTC, BuildStep, Compiler
from sizeguard.tuning.project import Project

_COMMENT = "# These make the wheel smaller. `sizeguard tune` measured them with this toolchain."
# Strings and comments can hold brackets, and the word `project`.
_CMAKE_TOKEN = re.compile(r"""(?s)#?\[(=*)\[.*?\]\1\]|#[^\n]*|"(?:\\.|[^"\\])*"|\w+|[()]""")
_MESON_TOKEN = re.compile(r"""(?s)'{3}.*?'{3}|'(?:\\.|[^'\\])*'|#[^\n]*|\w+|[()]""")


class Target(NamedTuple):
    """What the starting build showed."""

    back_end: str | None
    compiler: Compiler
    platform_tag: str
    export_list: tuple[str, str]  # the name and the text of its file


class Patch(NamedTuple):
    edits: dict[str, str]  # the new text of each file, by its path from the project's root
    environment: Mapping[str, str] = {}  # flags that a build outside cibuildwheel has to be given
    notes: Sequence[str] = ()

    def text(self, project: Project) -> str:
        """In git's own format, paths start at the top of the repository, wherever it is run."""
        lines = []
        for path, new in sorted(self.edits.items()):
            old = project.text(path)
            if project.is_tracked:
                lines.append(
                    f"diff --git a/{path} b/{path}\n" + "new file mode 100644\n" * (old is None)
                )
            sides = (re.findall(r"[^\n]*\n|[^\n]+", text or "") for text in (old, new))
            names = "/dev/null" if old is None else f"a/{path}", f"b/{path}"
            for line in difflib.unified_diff(next(sides), next(sides), *names):
                lines.append(
                    line if line[-1] == "\n" else f"{line}\n\\ No newline at end of file\n"
                )
        return "".join(lines)


def patch_for(project: Project, target: Target, steps: Sequence[BuildStep]) -> Patch:
    if not steps:
        return Patch({})
    if target.compiler is RUSTC:
        return _cargo(project, steps)
    patch = _BY_BACK_END.get(target.back_end or "", _cibuildwheel)(project, target, steps)
    notes = list(patch.notes)
    if any(step.kind == "exports" for step in steps):
        name, text = target.export_list
        patch.edits[project.path(name)] = text
        notes.append(f"The build now needs {name}: commit it, and have it in the sdist.")
    notes += [f"The build now needs the linker {step.linker}." for step in steps if step.linker]
    return patch._replace(notes=notes)


def settings_of(step: BuildStep, exports: str) -> list[str]:
    if step.profile:
        return [tomlkit.dumps(dict([step.profile])).strip()]
    return list(dict.fromkeys(flag for flags in _flags([step], exports) for flag in flags))


def _flags(steps: Sequence[BuildStep], exports: str) -> tuple[list[str], list[str]]:
    def once(texts: Iterable[str]) -> list[str]:
        return [flag.format(exports=exports) for flag in dict.fromkeys(" ".join(texts).split())]

    return once(step.compile for step in steps), once(step.link for step in steps)


def _cmake(project: Project, target: Target, steps: Sequence[BuildStep]) -> Patch:
    """These options follow those of the build type, so they win where CXXFLAGS would not."""
    folder = project.setting("tool", "scikit-build", "cmake", "source-dir") or "."
    up = "../" * len(PurePosixPath(folder).parts)
    compiling, linking = _flags(steps, f"${{CMAKE_CURRENT_SOURCE_DIR}}/{up}{target.export_list[0]}")
    lines = [
        f'if(CMAKE_SYSTEM_NAME STREQUAL "{platform.system()}"'
        f' AND CMAKE_SYSTEM_PROCESSOR STREQUAL "{platform.machine()}"',
        f'   AND (CMAKE_C_COMPILER_ID STREQUAL "{target.compiler.cmake_id}"'
        f' OR CMAKE_CXX_COMPILER_ID STREQUAL "{target.compiler.cmake_id}")',
        '   AND SKBUILD AND NOT CMAKE_BUILD_TYPE STREQUAL "Debug")',
    ]
    if compiling:
        lines.append(f'  add_compile_options("$<$<COMPILE_LANGUAGE:C,CXX>:{";".join(compiling)}>")')
    if plain := [flag for flag in linking if "${" not in flag]:
        lines.append(f"  add_link_options({' '.join(plain)})")
    for flag in (flag for flag in linking if "${" in flag):
        lines.append(
            f'  add_link_options("$<$<STREQUAL:$<TARGET_PROPERTY:TYPE>,MODULE_LIBRARY>:{flag}>")'
        )
    return _after_project(
        project, f"{folder}/CMakeLists.txt", _CMAKE_TOKEN, lambda _: [*lines, "endif()"]
    )


def _meson(project: Project, target: Target, steps: Sequence[BuildStep]) -> Patch:
    """meson-python's own settings cannot depend on the platform."""
    flags = _flags(steps, f"' + meson.current_source_dir() / '{target.export_list[0]}")
    family = {"amd64": "x86_64", "arm64": "aarch64", "ppc64le": "ppc64", "i686": "x86"}
    machine = family.get(platform.machine().lower(), platform.machine())

    def block(call: str) -> Iterator[str]:
        language = "cpp" if re.search(r"'(cpp|c\+\+)'", call) else "c"
        yield f"if (host_machine.system() == '{platform.system().lower()}'"
        yield f"    and host_machine.cpu_family() == '{machine}'"
        yield "    and get_option('buildtype') != 'debug' and not meson.is_subproject()"
        if f"'{language}'" not in call:
            yield f"    and add_languages('{language}', native: false, required: false)"
        yield f"    and meson.get_compiler('{language}').get_id() == '{target.compiler.meson_id}')"
        for function, some in zip(
            ("add_global_arguments", "add_global_link_arguments"), flags, strict=True
        ):
            if some:
                yield f"  {function}("
                yield from (f"    '{flag}'," for flag in some)
                yield from ("    language: ['c', 'cpp'],", "  )")
        yield "endif"

    return _after_project(project, "meson.build", _MESON_TOKEN, block)


def _after_project(
    project: Project, name: str, tokens: re.Pattern[str], block: Callable[[str], Iterable[str]]
) -> Patch:
    """Options reach only the targets that follow them. `block` is given the call of `project`."""
    path = project.path(name)
    text, start, depth = project.text(path), None, 0
    if text is None:
        raise InputError(f"the project has no {path}, which its pyproject.toml calls for")
    for token in tokens.finditer(text):
        depth += {"(": 1, ")": -1}.get(token[0], 0)
        if token[0].lower() == "project" and not depth:
            start = token.start()
        elif token[0] == ")" and not depth and start is not None:
            end = text.find("\n", token.end()) + 1 or len(text)
            lines = _COMMENT, *block(text[start : token.end()])
            return Patch({path: _with_lines(text[:end], lines) + text[end:]})
    raise InputError(f"the project's {path} has no call of project(), so flags have no place in it")


def _with_lines(text: str, lines: Iterable[str]) -> str:
    newline = "\r\n" if "\r\n" in text else "\n"
    gap = newline * (2 - text.endswith("\n")) if text else ""
    return text + gap + "".join(line + newline for line in lines)


def _cibuildwheel(project: Project, target: Target, steps: Sequence[BuildStep]) -> Patch:
    """setuptools has no setting for flags that holds for all extensions, or for one platform."""
    flags = _flags(steps, target.export_list[0])
    pairs = zip(target.compiler.variables, flags, strict=True)
    environment = {name: " ".join(some) for name, some in pairs if some}
    system = re.sub(r"^(many)?linux(\d+|_\d+_\d+)?", "manylinux", target.platform_tag)
    system = re.sub(r"^(musllinux|macosx)_\d+_\d+", r"\1", system)
    lines = [
        "[[tool.cibuildwheel.overrides]]",
        f'select = "*-{system}"',
        'inherit.environment = "append"',
    ]
    lines += [f'environment.{name} = "${name} {text}"' for name, text in environment.items()]
    path = project.path("pyproject.toml")
    text = _with_lines(project.text(path) or "", [_COMMENT, *lines])
    try:
        tomllib.loads(text.removeprefix("\ufeff"))
    except tomllib.TOMLDecodeError:
        hint = "write the overrides as [[tool.cibuildwheel.overrides]] tables"
        raise InputError(f"the cibuildwheel settings in {path} cannot be added to", hint) from None
    notes = [
        "CIBW_ENVIRONMENT, if a workflow sets it, replaces these settings: add the flags there."
    ]
    if system.startswith("manylinux") and target.compiler.meson_id != "gcc":
        notes.append(f"These flags were tried with {target.compiler.name}, and manylinux has GCC.")
    return Patch({path: text}, environment, notes)


def cargo_profile(project: Project) -> tuple[str, str, dict[str, Any]]:
    """The manifest whose profiles count, the profile that the wheel is built with, and its keys."""
    folder = project.root / project.folder
    manifests = sorted(folder.rglob("Cargo.toml"), key=lambda path: (len(path.parts), path))
    modules = (m.relative_to(folder) for m in manifests if b"cdylib" in m.read_bytes())
    named = project.setting("tool", "maturin", "manifest-path")
    path = project.path(named or next(modules, "Cargo.toml"))
    # Cargo reads profiles only from the root of a workspace.
    above = [(parent / "Cargo.toml").as_posix() for parent in PurePosixPath(path).parents]
    is_root = re.compile(r"(?m)^\s*\[workspace[].]").search
    path = next((name for name in above if is_root(project.text(name) or "")), path)
    if (text := project.text(path)) is None:
        raise InputError("the wheel holds Rust, but the project has no Cargo.toml")
    name = project.setting("tool", "maturin", "profile") or "release"
    return path, name, _profiles(path, text).get(name, {})


def _profiles(path: str, text: str) -> dict[str, dict[str, Any]]:
    """Cargo takes TOML 1.1, which tomllib does not."""
    try:
        document = tomlkit.parse(text.removeprefix("\ufeff")).unwrap()
        return msgspec.convert(document.get("profile", {}), dict[str, dict[str, Any]])
    except (ValueError, TOMLKitError, RecursionError) as error:
        raise InputError(f"the profiles of the project's {path} cannot be read: {error}") from None


def _cargo(project: Project, steps: Sequence[BuildStep]) -> Patch:
    path, name, _ = cargo_profile(project)
    text, keys = project.text(path) or "", dict(step.profile for step in steps if step.profile)
    mark = "\ufeff" * text.startswith("\ufeff")
    document = tomlkit.parse(text.removeprefix(mark))
    if name in document.get("profile", {}):
        profiles: Any = document["profile"]
        profiles[name].update(keys)
        text = mark + re.sub(r"\r?\n", "\r\n" if "\r\n" in text else "\n", tomlkit.dumps(document))
    else:
        text = _with_lines(text, tomlkit.dumps({"profile": {name: keys}}).splitlines())
    try:
        is_sound = _profiles(path, text).get(name, {}).items() >= keys.items()
    except InputError:
        is_sound = False
    if not is_sound:
        hint = f"write the profile as a [profile.{name}] table"
        raise InputError(f"the profiles in {path} cannot be added to", hint)
    return Patch(
        {path: text}, notes=["Cargo has one profile for all platforms. Only this one was measured."]
    )


_BY_BACK_END = {"scikit-build-core": _cmake, "meson-python": _meson}
