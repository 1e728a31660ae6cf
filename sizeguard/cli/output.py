"""Results go to stdout or a file; progress, warnings and errors to stderr."""

import os
import sys
import time
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import NamedTuple, TextIO, TypeVar

from msgspec import Struct

from sizeguard.cli.overwriting import given_paths
from sizeguard.errors import SizeguardError
from sizeguard.output.document import Block, Sheet
from sizeguard.output.render.inert import printable, render_csv
from sizeguard.snapshot.model import Problem
from sizeguard.system.files import append, write_atomically

Result = TypeVar("Result")
_PIPE_WIDTH = 160
_PROGRESS_DELAY = 0.4  # seconds


class Output(NamedTuple):
    """The user's --format, -o and --summary."""

    format: str
    file: Path | None
    summary: Path | None

    @property
    def page_only(self) -> bool:
        """A page groups symbols itself, so no other grouping has to be worked out."""
        return self.format == "html" and not self.summary

    @property
    def is_saved(self) -> bool:
        return self.format != "terminal" or bool(self.file or self.summary)

    def write(
        self,
        document: Struct,
        view: Callable[[], Sequence[Block]],
        sheet: Callable[[], Sheet],
        page: Callable[[], str] | None = None,
        longer: Callable[[], Sequence[Block]] | None = None,
    ) -> None:
        """`longer` takes the place of `view` in markdown, which can fold detail away."""
        longer = longer or view
        if self.format == "html" and page:
            self.emit(page().encode())
        elif self.format == "terminal":
            self.emit(_for_terminal(view(), None if self.file else sys.stdout))
        elif self.format == "json":
            from sizeguard.snapshot.documents import to_json

            self.emit(to_json(shareable(document)))
        elif self.format == "csv":
            self.emit(render_csv(sheet()).encode())
        else:
            self.emit(_markdown(longer()))
        if self.summary:
            append(self.summary, _markdown(longer()) + b"\n")

    def emit(self, content: bytes) -> None:
        if self.file is None:
            to_stdout(content)
        elif self.file.suffix == ".gz":
            import gzip

            write_atomically(self.file, gzip.compress(content, 6, mtime=0))
        else:
            write_atomically(self.file, content)


def shareable(result: Result) -> Result:
    """What is saved may be posted, so its messages lose the paths that stderr shows whole."""
    from sizeguard.snapshot.documents import with_portable_messages

    return with_portable_messages(result, [path for _, path in given_paths()])


def show(blocks: Sequence[Block]) -> None:
    to_stdout(_for_terminal(blocks, sys.stdout))


def to_stdout(content: bytes) -> None:
    try:
        sys.stdout.buffer.write(content)
        sys.stdout.buffer.flush()
    except OSError as error:
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        raise SizeguardError(f"the output cannot be written: {error.strerror}") from error


def show_error(message: str, hint: str | None = None) -> None:
    print(f"error: {printable(message)}", file=sys.stderr)
    if hint:
        print(f"hint: {printable(hint)}", file=sys.stderr)


def show_problems(problems: Iterable[Problem]) -> None:
    for problem in problems:
        show_error(problem.message, problem.hint)


def note(message: str) -> None:
    print(f"note: {printable(message)}", file=sys.stderr)


def warn(message: str) -> None:
    print(f"warning: {printable(message)}", file=sys.stderr)


def _markdown(blocks: Sequence[Block]) -> bytes:
    from sizeguard.output.render.markdown import render_markdown

    return render_markdown(blocks).encode()


def _for_terminal(blocks: Sequence[Block], stream: TextIO | None) -> bytes:
    from sizeguard.output.render.terminal import Terminal

    terminal, encoding = Terminal(_PIPE_WIDTH), stream.encoding if stream else "utf-8"
    if stream and (stream.isatty() or {"FORCE_COLOR", "COLUMNS"} & os.environ.keys()):
        from rich.console import Console

        console = Console(file=stream)
        terminal.width = console.width
        terminal.color = bool(console.color_system) and not (
            console.no_color or console.legacy_windows
        )
    terminal.unicode = encoding.lower().startswith("utf")
    return terminal.render(blocks).encode(encoding, "backslashreplace")


@contextmanager
def progress_bar(description: str) -> Iterator[Callable[[int, int], None]]:
    """Yield a callback for (done, total). The bar shows only on a terminal, for long work."""
    started = time.monotonic()
    bar = None

    def update(done: int, total: int) -> None:
        nonlocal bar
        if bar is None:
            if (
                done >= total
                or time.monotonic() - started < _PROGRESS_DELAY
                or not sys.stderr.isatty()
            ):
                return
            from rich.console import Console
            from rich.markup import escape
            from rich.progress import Progress

            # No refresh thread: workers are forked, and a thread's locks would go with them.
            bar = Progress(console=Console(stderr=True), transient=True, auto_refresh=False)
            stack.enter_context(bar).add_task(escape(printable(description)))
        bar.update(bar.task_ids[0], completed=done, total=total, refresh=True)

    with ExitStack() as stack:
        yield update
