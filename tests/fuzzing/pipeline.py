"""Put one input through all that the commands do with it. Any exception that escapes is a fault."""

from contextlib import suppress
from functools import cache
from pathlib import Path

import msgspec
from support.paths import DEMO_BUDGETS

import sizeguard
from fuzzing.cases import Case
from sizeguard import BudgetFile, CheckResult, InputError, SizeguardError, Snapshot
from sizeguard.budgets.checking.result import read_results
from sizeguard.budgets.discovery import parse_budgets
from sizeguard.measuring.attribution import REFERENCES
from sizeguard.output.render.markdown import render_markdown
from sizeguard.output.views.advice import advice_view
from sizeguard.output.views.binary import Page
from sizeguard.output.views.check import check_view
from sizeguard.output.views.comment import Room, comment_view
from sizeguard.output.views.diff import diff_view
from sizeguard.output.views.report import report_view
from sizeguard.output.views.why import why_view
from sizeguard.snapshot.documents import from_json
from sizeguard.snapshot.validation import inconsistency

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


def is_accepted(case: Case, path: Path) -> bool:
    """False if it is refused, which has to be by name and not for want of memory."""
    try:
        loaded = _load(case, path)
    except SizeguardError as error:
        if path.name not in error.message or "more memory" in error.message:
            raise
        error.message.encode()  # it has to be printable
        return False
    if isinstance(loaded, Snapshot):
        _use(loaded, _measured(case.original))
    else:
        render_markdown(check_view(loaded))
        render_markdown(comment_view([loaded], Room(_TOP, _TOP, _TOP)))
    return True


def _load(case: Case, path: Path) -> Snapshot | CheckResult:
    match case.role:
        case "artifact":
            return sizeguard.measure(path, compile_units=True, deflate=True, graph=True)
        case "debug file":
            return sizeguard.measure(case.original, debug_files=path, compile_units=True)
        case "measurements":
            return sizeguard.measure(case.original, measurements=sizeguard.load_measurements(path))
        case "budgets":
            return sizeguard.check(_measured(case.original), sizeguard.load_budgets(path))
        case "result":
            return read_results([path])[0]


def _use(snapshot: Snapshot, original: Snapshot) -> None:
    for artifact in snapshot.artifacts:
        for binary in artifact.all_binaries:
            assert not inconsistency(binary), inconsistency(binary)
            # That note spares the user a crash, but some pass met what it cannot take.
            assert not [note for note in binary.notes if note.startswith(REFERENCES)], binary.notes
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
