"""Why a rule was not checked, or was checked only in part."""

from enum import Enum
from typing import NamedTuple

from msgspec.structs import replace

from sizeguard.budgets.checking.result import Finding

_BASE = "pass a baseline that has it, or leave --require-base out"
_DEBUG_FILE = "pass its unstripped twin as --debug-file, or use an 'exports' list"
_MEASUREMENTS = "pass it with --measurements FILE, or check its name"
_OTHER_INPUT = "narrow the budget's selectors, or check an input that has this figure"


class Reason(Enum):
    NO_BASELINE = "there is no baseline", _BASE
    NOT_IN_BASELINE = "it is not in the baseline", _BASE
    NO_BASELINE_FIGURE = "the baseline lacks this figure or unit", _BASE
    NO_MEASUREMENT = "no such measurement was given", _MEASUREMENTS
    NO_SYMBOLS = "the snapshot was made without symbols"
    NO_SYMBOLS_TO_MATCH = "the snapshot was made without symbols", _DEBUG_FILE
    NAMES_STRIPPED = "a stripped binary has lost the names of its internal symbols", _DEBUG_FILE
    NO_BUCKET = "the snapshot was made without this bucket"
    NOT_COMPRESSED = "only a member of a wheel or zip has a compressed size"
    NOT_RECORDED = "the file does not record it"
    OBJECT_FILE = "an object file does not have it"
    OBJECT_DEPENDENCIES = "an object file has no dependencies"
    OBJECT_EXPORTS = "an object file has no exports"
    NO_BINARIES = "its artifacts hold no binaries", "check that the build made any"
    EXPORTS_ONLY = (
        "bucket bytes of a stripped binary count only its exports; --debug-file adds the rest"
    )

    def __init__(self, note: str, hint: str = _OTHER_INPUT) -> None:
        self.note, self.hint = note, hint


BASELINE_REASONS = (Reason.NO_BASELINE, Reason.NOT_IN_BASELINE, Reason.NO_BASELINE_FIGURE)


class Outcome(NamedTuple):
    """A finding, and the code behind its note."""

    finding: Finding
    reason: Reason | None = None


def noted(finding: Finding, reason: Reason) -> Outcome:
    """Only a missing baseline skips a rule. Otherwise the finding keeps its status."""
    status = "skipped" if reason in BASELINE_REASONS else finding.status
    return Outcome(replace(finding, status=status, note=reason.note), reason)
