"""Put a snapshot through all that the commands do with one."""

from contextlib import suppress
from functools import cache
from pathlib import Path

import msgspec
from support.paths import DEMO_BUDGETS

import sizeguard
from sizeguard import BudgetFile, InputError, SizeguardError, Snapshot
from sizeguard.budgets.discovery import parse_budgets
from sizeguard.measuring.attribution import REFERENCES
from sizeguard.output.views.advice import advice_view
from sizeguard.output.views.check.screen import check_view
from sizeguard.output.views.diff.artifacts import diff_view
from sizeguard.output.views.report.artifacts import report_view
from sizeguard.output.views.report.binary import Page
from sizeguard.output.views.why import why_view
from sizeguard.snapshot.documents import from_json
from sizeguard.snapshot.model import Binary
from sizeguard.snapshot.validation import inconsistency

TOP = 3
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
requires.deny = ["dep"]
requires.allow_new = false
"""


def assert_sound(binary: Binary) -> None:
    assert not inconsistency(binary), inconsistency(binary)
    # That note spares the user a crash, but some pass met what it cannot take.
    assert not [note for note in binary.notes if note.startswith(REFERENCES)], binary.notes


def use(snapshot: Snapshot, original: Snapshot) -> None:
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
    report_view(snapshot, Page(TOP, in_full=True))
    advice_view(sizeguard.advise(snapshot), TOP)
    with suppress(InputError):  # which says that nothing matches, or that nothing is linked
        why_view(sizeguard.why(snapshot, "*e*", top=1), TOP)
    diff_view(sizeguard.diff(original, snapshot, details=1), TOP)
    check_view(sizeguard.check(snapshot, _budgets(), base=original))


@cache
def measured(path: Path) -> Snapshot:
    return sizeguard.measure(path)


@cache
def _budgets() -> BudgetFile:
    return parse_budgets(_ANY_BINARY, DEMO_BUDGETS)
