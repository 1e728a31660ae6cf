"""What a step tells GitHub Actions: its summary, annotations and outputs."""

import os
from collections.abc import Mapping
from pathlib import Path
from typing import Literal, NamedTuple

from sizeguard.output.render.inert import printable, shortened
from sizeguard.system.files import append

# GitHub drops a larger summary whole.
SUMMARY_LIMIT = 1_048_576
_MESSAGE_LIMIT = 4_096
_CUT_NOTICE = b"\n*The rest does not fit in a step summary.*\n\n"


class Annotation(NamedTuple):
    level: Literal["error", "warning"]
    title: str
    lines: list[str]
    file: str | None = None
    line: int | None = None

    def command(self) -> str:
        """The line of output that makes the runner show it."""
        place = {"file": self.file, "line": self.line} if self.file else {}
        properties = ",".join(
            f"{key}={_escaped(printable(str(value))).replace(':', '%3A').replace(',', '%2C')}"
            for key, value in (place | {"title": self.title}).items()
            if value
        )
        message = shortened("\n".join(map(printable, self.lines)), _MESSAGE_LIMIT)
        return f"::{self.level} {properties}::{_escaped(message)}"


def in_actions() -> bool:
    return os.environ.get("GITHUB_ACTIONS") == "true"


def is_step_summary(path: Path | None) -> bool:
    summary = _runner_file("GITHUB_STEP_SUMMARY")
    return bool(path and summary and os.path.realpath(path) == os.path.realpath(summary))


def append_step_summary(markdown: str) -> None:
    """Add as many whole lines as still fit. Does nothing outside GitHub Actions."""
    path = _runner_file("GITHUB_STEP_SUMMARY")
    if path is None:
        return
    held = os.path.getsize(path) if os.path.isfile(path) else 0
    # The blank line ends a table or paragraph that the file may stop in.
    content = b"\n" * bool(held) + _encoded(markdown.rstrip("\n")) + b"\n\n"
    if held + len(content) > SUMMARY_LIMIT:
        room = SUMMARY_LIMIT - held - len(_CUT_NOTICE)
        if room < 0:
            return
        content = content[: content.rfind(b"\n", 0, room) + 1] + _CUT_NOTICE
    append(path, content)


def set_outputs(outputs: Mapping[str, str | int]) -> None:
    """Does nothing outside GitHub Actions."""
    if path := _runner_file("GITHUB_OUTPUT"):
        append(path, _encoded("".join(_output(key, str(value)) for key, value in outputs.items())))


def workspace_path(path: str) -> str | None:
    """The path as the repository knows it, or None for a file outside the workspace."""
    workspace = os.path.realpath(os.environ.get("GITHUB_WORKSPACE") or os.curdir)
    real = Path(os.path.realpath(path))
    return real.relative_to(workspace).as_posix() if real.is_relative_to(workspace) else None


def _output(name: str, value: str) -> str:
    if "\n" not in value and "\r" not in value:
        return f"{name}={value}\n"
    delimiter = os.urandom(16).hex()
    return f"{name}<<{delimiter}\n{value}\n{delimiter}\n"


def _escaped(text: str) -> str:
    return text.replace("%", "%25").replace("\r", "%0D").replace("\n", "%0A")


def _encoded(text: str) -> bytes:
    return text.encode(errors="backslashreplace")


def _runner_file(variable: str) -> Path | None:
    name = os.environ.get(variable)
    return Path(name) if name and in_actions() else None
