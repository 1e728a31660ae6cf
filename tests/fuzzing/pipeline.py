"""Put one input through its reader, or all that the commands do. What escapes is a fault."""

from contextlib import suppress
from functools import cache
from pathlib import Path

import msgspec
from support.paths import DEMO_BUDGETS

import sizeguard
from fuzzing.cases import FAMILIES, Case
from fuzzing.parsers import assert_sound
from sizeguard import BudgetFile, CheckResult, InputError, SizeguardError, Snapshot
from sizeguard.budgets.checking.saved import read_results
from sizeguard.budgets.discovery import parse_budgets
from sizeguard.output.render.markdown import render_markdown
from sizeguard.output.views.advice import advice_view
from sizeguard.output.views.check.comment import Room, comment_view
from sizeguard.output.views.check.screen import check_view
from sizeguard.output.views.diff.artifacts import diff_view
from sizeguard.output.views.report.artifacts import report_view
from sizeguard.output.views.report.binary import Page
from sizeguard.output.views.why import why_view
from sizeguard.snapshot.documents import from_json

_TOP = 3
_ANY_BINARY = """
[[budget]]
name = "any"
binary = "*"
max.file_size = "8 KiB"
max.exports = 10
max_growth.file_size = "1%"
exports.deny = ["google::*"]
symbols.deny = ["google::*"]
stripped = true

[[budget]]
name = "files"
files.deny = ["*.pdb"]
"""


def is_accepted(family: str, case: Case, path: Path, in_full: bool) -> bool:
    """False if it is refused, which has to be by name and not for want of memory."""
    if not in_full and (read := FAMILIES[family].read):
        with suppress(SizeguardError):
            read(case.content)
            return True
        return False
    path.write_bytes(case.content)
    try:
        loaded = _load(case, path, in_full)
    except SizeguardError as error:
        if path.name not in error.message or "more memory" in error.message:
            raise
        error.message.encode()  # it has to be printable
        return False
    finally:
        path.unlink()
    if isinstance(loaded, CheckResult):
        render_markdown(check_view(loaded))
        render_markdown(comment_view([loaded], Room(_TOP, _TOP, _TOP)))
    elif in_full:
        _use(loaded, _measured(case.original))
    return True


def _load(case: Case, path: Path, in_full: bool) -> Snapshot | CheckResult:
    match case.role:
        case "artifact" if not in_full:
            return sizeguard.measure(path, symbols=False)
        case "artifact":
            return sizeguard.measure(path, compile_units=True, deflate=True, graph=True)
        case "debug file":
            return sizeguard.measure(case.original, debug_files=path, compile_units=True)
        case "measurements":
            figures = sizeguard.load_measurements(path)
            return sizeguard.measure(case.original, symbols=in_full, measurements=figures)
        case "budgets":
            return sizeguard.check(_measured(case.original), sizeguard.load_budgets(path))
        case "result":
            return read_results([path])[0]


def _use(snapshot: Snapshot, original: Snapshot) -> None:
    for artifact in snapshot.artifacts:
        for binary in artifact.all_binaries:
            assert_sound(binary)
            if binary.symbols and binary in artifact.binaries:
                total = sum(group.size for group in binary.groups)
                assert total == binary.metrics.file_size, "the rows do not add up"
    saved = msgspec.json.encode(snapshot)
    try:
        assert from_json(saved, Snapshot, "snapshot") == snapshot, "the snapshot reads back changed"
    except SizeguardError as error:
        raise AssertionError(f"its own snapshot {error.message}") from error
    report_view(snapshot, Page(_TOP, in_full=True))
    advice_view(sizeguard.advise(snapshot), _TOP)
    with suppress(InputError):  # which says that nothing matches, or that nothing is linked
        why_view(sizeguard.why(snapshot, "*e*", top=1), _TOP)
    diff_view(sizeguard.diff(original, snapshot, details=1), _TOP)
    check_view(sizeguard.check(snapshot, _budgets(), base=original))


@cache
def _measured(path: Path) -> Snapshot:
    return sizeguard.measure(path)


@cache
def _budgets() -> BudgetFile:
    return parse_budgets(_ANY_BINARY, DEMO_BUDGETS)
