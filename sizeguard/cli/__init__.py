"""The command line: the only package that prints or exits."""

import gc
import importlib
import io
import os
import signal
import sys
from typing import Any, NoReturn, TextIO

import click

from sizeguard import __version__
from sizeguard.cli.overwriting import guard
from sizeguard.errors import SizeguardError
from sizeguard.system.files import is_closed_pipe

# Each command, and the module that holds it.
_ALONE = "report check diff why steps advise shrink tune budget comment history"
COMMANDS = {name: f"commands.{name}" for name in _ALONE.split()}
COMMANDS |= {"dashboard": "commands.history", "cache": "published"}


class _Commands(click.Group):
    """Imports a command when it is called, so that none pays for another's dependencies."""

    def list_commands(self, ctx: click.Context) -> list[str]:
        return list(COMMANDS)

    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command | None:
        if cmd_name not in COMMANDS:
            return None
        module = importlib.import_module(f"{__name__}.{COMMANDS[cmd_name]}")
        return guard(getattr(module, cmd_name))


@click.group(cls=_Commands, context_settings={"help_option_names": ["-h", "--help"]})
@click.version_option(__version__, prog_name="sizeguard")
def sizeguard() -> None:
    """Measure native binaries and wheels, gate their size, and say why they grew.

    \b
    Examples:
      sizeguard report dist/
      sizeguard check dist/ --budgets budgets.toml
      sizeguard shrink build/ -o dist/
      sizeguard diff old.whl new.whl
      sizeguard diff pypi:onnx==1.17.0 pypi:onnx==1.18.0

    Exit status: 0 done or within budget, 1 a budget is broken, 2 could not check.

    \b
    Shell completion (bash; also zsh_source and fish_source):
      eval "$(_SIZEGUARD_COMPLETE=bash_source sizeguard)"
    """


def main() -> None:
    # Symbol tables are millions of objects with no cycles; collecting them is wasted time.
    gc.set_threshold(1_000_000)
    # On import numpy starts a thread for each core, for linear algebra that we do not use.
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
    sys.stdout = _written_by(_PipeWriter, sys.stdout)
    sys.stderr = _written_by(_MessageWriter, sys.stderr)
    _exit_cleanly_on_signals()
    try:
        status = sizeguard.main(_arguments(), prog_name="sizeguard", standalone_mode=False)
    except click.ClickException as error:
        error.show()
        status = 2
    except (click.Abort, KeyboardInterrupt):
        status = 130
    except SizeguardError as error:
        from sizeguard.cli.output import show_error

        show_error(error.message, error.hint)
        status = 2
    except MemoryError:
        print("error: sizeguard needs more memory than there is", file=sys.stderr)
        status = 2
    except Exception:
        # Python would exit with 1, which means a broken budget.
        import traceback

        traceback.print_exc()
        print("error: this is a bug in sizeguard; nothing was checked", file=sys.stderr)
        status = 2
    sys.stdout.flush()
    gc.freeze()  # or Python would search all modules for cycles as it exits
    sys.exit(status or 0)


def _arguments() -> list[str]:
    """Given a list, click expands nothing itself."""
    if os.name != "nt":
        return sys.argv[1:]
    from sizeguard.cli.wildcards import with_paths_expanded

    return with_paths_expanded(sizeguard, sys.argv[1:])


class _PipeWriter(io.FileIO):
    """Drops what a closed pipe does not take. click would exit with 1, as for a broken budget."""

    def write(self, content: Any) -> int:
        try:
            return super().write(content)
        except OSError as error:
            if is_closed_pipe(error):
                return len(content)
            raise


class _MessageWriter(io.FileIO):
    """Drops whatever stderr does not take, as on a full disk, so that the verdict stands."""

    def write(self, content: Any) -> int:
        try:
            return super().write(content) or len(content)  # None from a full non-blocking pipe
        except OSError:
            return len(content)


def _exit_cleanly_on_signals() -> None:
    """Raise an exception as Ctrl-C does, so that workers and temporary files are removed."""
    for name in ("SIGTERM", "SIGHUP"):
        number = getattr(signal, name, None)
        if number and signal.getsignal(number) == signal.SIG_DFL:  # under nohup it stays ignored
            signal.signal(number, _exit)


def _exit(number: int, _frame: object) -> NoReturn:
    raise SystemExit(128 + number)


def _written_by(writer: type[io.FileIO], stream: TextIO | None) -> TextIO:
    if stream is None:  # started with it closed
        return open(os.devnull, "w", encoding="utf-8")
    if stream.isatty() or not isinstance(stream, io.TextIOWrapper):
        return stream
    raw = writer(stream.fileno(), "w", closefd=False)
    return io.TextIOWrapper(
        io.BufferedWriter(raw), stream.encoding, stream.errors, line_buffering=True
    )
