"""A check on the sizes of a large environment, against `du`."""

from pathlib import Path

from support.installed import install  # type: ignore[import-not-found]

from benchmarks.markdown import head, result, row
from benchmarks.timing import SIZEGUARD, Command, take_turns

_DISTRIBUTIONS, _FILES_EACH, _FILES_IN_A_FOLDER = 200, 250, 10
_METADATA_FILES = 4
_MOST = 3


def table(folder: Path, rounds: int | None) -> None:
    """The start-up is the same check on a folder of one small distribution."""
    for number in range(_DISTRIBUTIONS):
        paths = (
            f"package{number}/part{file // _FILES_IN_A_FOLDER}/module{file}.py"
            for file in range(_FILES_EACH - _METADATA_FILES)
        )
        install(folder / "large", f"package{number}", dict.fromkeys(paths, b"x = 1\n" * 100))
    install(folder / "small", "package", {"module.py": b"x = 1\n"})
    limits = 'max.installed_size = "250 MB"\nmax.file_count = 60_000\n'
    (folder / "budgets.toml").write_text(f'[[budget]]\nname = "environment"\n{limits}')
    commands: dict[str, Command] = {
        "large": [*SIZEGUARD, "check", "large"],
        "small": [*SIZEGUARD, "check", "small"],
        "du": ["du", "-sb", "large"],
    }
    costs = take_turns(commands, rounds or 15, folder).values()
    files = f"`check` on {_DISTRIBUTIONS * _FILES_EACH:,} files"
    head("Time", files, "Start-up", "`du -sb`", "Beyond start-up")
    for name, field in (("Elapsed", "seconds"), ("CPU", "cpu_seconds")):
        ours, start, theirs = times = [getattr(cost, field) for cost in costs]
        ratio = (ours - start) / theirs
        cells = (*(f"{time:.3f} s" for time in times), f"{ratio:.2f} times")
        row(name, *cells, f"{_MOST} times", result(ratio <= _MOST))
