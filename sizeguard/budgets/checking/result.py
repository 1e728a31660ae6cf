"""The result of a check, as plain data. Field names are the JSON keys."""

from enum import Enum
from typing import Literal

from msgspec import Struct
from msgspec.structs import replace

from sizeguard.analysis.causes.overview import Overview
from sizeguard.analysis.compare.result import Cause
from sizeguard.budgets.model import Accepted, Raise
from sizeguard.snapshot.model import Count, Problem

Verdict = Literal["pass", "fail", "error"]
FindingStatus = Literal["pass", "warn", "fail", "error", "skipped"]

# The order in which findings are listed.
SEVERITY: tuple[FindingStatus, ...] = ("fail", "error", "warn", "pass", "skipped")
_BASE = "pass a baseline that has it, or leave --require-base out"
_CHOOSE = "choose one with --pair-with GLOB (the action's pair-with), or run budget accept"
_EXPORT_BYTES = "pass its map or unstripped twin as --debug-file, or limit export_bytes instead"
_LIMIT_UNIT = 'write the limit with its unit, as in "10 ms"'
_SAME_UNIT = "give it in the unit of the limit and the baseline, or give it a new name"
_PACK = "pass the old folder as --base, or check a zip or tar of the folder"
_DAMAGED = "build or download it again"
_DEBUG_FILE = "pass its unstripped twin as --debug-file, or use an 'exports' list"
_MEASUREMENTS = "pass it with --measurements FILE, or check its name"
_OTHER_INPUT = "narrow the budget's selectors, or check an input that has this figure"


class RuleKind(Enum):
    """Each value is the part of a rule id that tells the kind."""

    MAX = "max"
    GROWTH = "max_growth"
    STRIPPED = "stripped"
    MATCH = "match"  # not in the file: its finding says that a budget matches nothing
    NO_NEW = "allow_new"
    ALLOW = "allow"
    DENY = "deny"


class Finding(Struct, frozen=True, kw_only=True):
    """One rule of one budget, held against one artifact or binary.

    For an allow or deny list, `limit` is 0 and `actual` is the number of names that break it.
    For a growth limit, they are the growth allowed and the growth found.
    For `stripped`, `limit` is true and `actual` says whether the binary is stripped.
    """

    budget: str
    target: str  # "ARTIFACT", "ARTIFACT:BINARY", with " (ARCH)" for a slice; "" if there is none
    rule: str  # its key in the budget file, as "max.text_size"
    status: FindingStatus
    limit: bool | int | float | None = None
    actual: bool | int | float | None = None  # null when it could not be measured
    headroom: int | float | None = None  # negative when over the limit
    unit: str = ""  # "bytes", "count", or a measurement's own unit
    line: int  # of the rule in the budget file
    metric: str | None = None
    reference: int | float | None = None
    baseline: int | float | None = None  # the metric's figure in the baseline
    baseline_artifact: str | None = None  # the old artifact that this one was compared with
    baseline_binary: str | None = None
    baseline_commit: str | None = None  # whose record holds it; null unless from a store
    candidates: list[str] = []  # the old artifacts or binaries, if the pair is ambiguous
    artifact: str | None = None
    binary: str | None = None
    arch: str | None = None
    offenders: list[str] = []  # the first hundred, sorted
    # For the offenders of `requires`: what requires each, and so on to what the user asked for.
    required_by: dict[str, list[str]] = {}
    note: str | None = None  # why it was not checked, or what else explains it
    reason: str | None = None  # the note as a code for programs, as "no_baseline"
    causes: list[Cause] = []  # of a broken limit
    causes_are_changes: bool = False  # since the baseline; else they are the largest contributors
    summary: Cause | None = None  # if they are changes: what leads them, and what leads that
    raises: list[Raise] = []  # of a `max` limit, oldest first
    accepted: list[Accepted] = []  # the growth that `limit` or `offenders` allows for
    slack: bool = False  # this is the limit's largest target, and still far below it

    @property
    def kind(self) -> RuleKind | None:
        """From an id such as "max.text_size" or "exports.deny". None if it is a later version's."""
        kinds = {kind.value: kind for kind in RuleKind}
        return kinds.get(self.rule.partition(".")[0]) or kinds.get(self.rule.rpartition(".")[2])

    @property
    def is_about_growth(self) -> bool:
        return self.kind in (RuleKind.GROWTH, RuleKind.NO_NEW)

    @property
    def lacks_baseline(self) -> bool:
        return reason_of(self) in _BASELINE_REASONS

    @property
    def urgency(self) -> tuple[int, float]:
        """Sorts the worst status first, and within a status the least headroom."""
        return SEVERITY.index(self.status), self.headroom or 0

    @property
    def tells_room(self) -> bool:
        """A count that is pinned to its present value says nothing of the room that is left."""
        is_pinned = self.unit == "count" and not self.headroom
        return bool(self.metric and self.limit) and self.headroom is not None and not is_pinned

    @property
    def room_left(self) -> float:
        """As a share of the limit."""
        return (self.headroom or 0) / (self.limit or 1)

    @property
    def growth(self) -> float:
        """Since the baseline; 0 if it did not grow, or that is not known."""
        if self.kind is RuleKind.GROWTH:
            return max(self.actual or 0, 0)
        return 0 if self.baseline is None else max((self.actual or 0) - self.baseline, 0)


class Cure(Struct, frozen=True, kw_only=True):
    """What one rule of the advice would take off a broken figure."""

    advice: str  # the rule's id, as "test-files"
    finding: Count  # index into the result's findings
    saving: Count  # in the finding's unit; 0 for a rule without a figure, such as `stripped`
    is_enough: bool | None  # null if the saving is too rough to tell
    by_shrink: bool  # `sizeguard shrink` carries it out


class NextStep(Struct, frozen=True, kw_only=True):
    """What it takes to print the commands that settle a failed check."""

    cures: list[Cure] = []  # the best first, and one for each rule of the advice
    paths: list[str]  # as the check was given them
    options: list[str] = []  # those that `budget accept` needs to see the same failures
    has_short_paths: bool = False  # some lay outside the working directory, and lost their folders
    kept: list[str] = []  # the broken budgets that say `keep = true`


class CheckResult(Struct, frozen=True, kw_only=True):
    """`status` is "error" if there are `errors`, else "fail" if any finding failed."""

    schema: Literal[1] = 1
    status: Verdict
    budget_file: str
    base: str | None = None  # names the baseline, if there was one
    artifacts: list[Overview] = []
    findings: list[Finding]
    errors: list[Problem] = []
    warnings: list[str] = []
    next_step: NextStep | None = None  # set by the command, if `status` is "fail"


class Reason(Enum):
    NO_BASELINE = "there is no baseline", _BASE
    NOT_IN_BASELINE = "it is not in the baseline", _BASE
    NO_BASELINE_FIGURE = "the baseline lacks this figure", _BASE
    AMBIGUOUS_ARTIFACT = "the verdict depends on which build is its baseline", _CHOOSE
    AMBIGUOUS_BINARY = "the verdict depends on which old binary it continues", _CHOOSE
    FOLDER_NOT_RECORDED = "the baseline does not have the folder's other files", _PACK
    ONLY_OWN_GROWTH = "the baseline's dependencies are not known; the wheel alone is within it"
    RECORDED_BY_FILE = (
        "the baseline has single binaries, and not the whole folder",
        "run history record on the base commit again, or pass the old folder as --base",
    )
    OTHER_UNIT = "its unit cannot be converted to that of the limit or the baseline", _SAME_UNIT
    LIMIT_WITHOUT_UNIT = "its unit has changed, and the limit does not say its own", _LIMIT_UNIT
    NO_MEASUREMENT = "no such measurement was given", _MEASUREMENTS
    NO_DISTRIBUTIONS = (
        "its distributions were not measured",
        "check a wheel with --with-deps, or an installed folder",
    )
    NOT_INSTALLABLE = "it is no wheel and no installed folder", 'add artifact = "*.whl"'
    REQUIRES_UNKNOWN = (
        "its requirements are not known",
        "mend the wheel's METADATA; a snapshot of an earlier version has to be made again",
    )
    BASELINE_REQUIRES_UNKNOWN = (
        "the baseline's requirements are not known",
        "pass a wheel with sound METADATA as --base, or record the baseline again",
    )
    BASELINE_WITHOUT_DEPS = (
        "the baseline was measured without its dependencies",
        "record the baseline with --with-deps, or pass its wheel as --base",
    )
    NO_SYMBOLS = "the snapshot was made without symbols"
    NO_SYMBOLS_TO_MATCH = "the snapshot was made without symbols", _DEBUG_FILE
    NAMES_STRIPPED = "a stripped binary has lost the names of its internal symbols", _DEBUG_FILE
    NAMES_LOST = "some of its names cannot be matched", "mend that, or use an 'exports' list"
    NO_BUCKET = "the snapshot was made without this bucket"
    NOT_COMPRESSED = "only a member of a wheel or zip has a compressed size"
    NOT_RECORDED = "the file does not record it"
    OBJECT_FILE = "an object file does not have it"
    OBJECT_DEPENDENCIES = "an object file has no dependencies"
    OBJECT_EXPORTS = "an object file has no exports"
    NOT_COMPILED = "an LTO object has no machine code yet", "check the linked library instead"
    GPU_NOT_MEASURED = "the snapshot was made before GPU code was read", "measure the file again"
    GPU_UNREADABLE = (
        "its GPU code could not be read",
        f"if it is damaged, {_DAMAGED}; else limit file_size",
    )
    TABLE_UNREADABLE = "a table that it depends on could not be read", _DAMAGED
    BASELINE_UNREADABLE = "a table of the baseline could not be read", "pass a sound one as --base"
    NOT_OPENED = "it was not opened", "mend or remove the file, or narrow the budget's selectors"
    NO_BINARIES = "its artifacts hold no binaries", "check that the build made any"
    EXPORTS_ONLY = "without all its names, only part of a bucket can be counted", _EXPORT_BYTES
    BASELINE_EXPORTS_ONLY = (
        "the baseline lacks names, so only part of its bucket can be counted",
        "count from a store or snapshot that was made with --debug-file, or limit export_bytes",
    )

    def __init__(self, note: str, hint: str = _OTHER_INPUT) -> None:
        self.note, self.hint = note, hint


_BASELINE_REASONS = (Reason.NO_BASELINE, Reason.NOT_IN_BASELINE, Reason.NO_BASELINE_FIGURE)


def noted(finding: Finding, reason: Reason) -> Finding:
    """Only a missing baseline skips a rule. Otherwise the finding keeps its status."""
    status = "skipped" if reason in _BASELINE_REASONS else finding.status
    return replace(finding, status=status, note=reason.note, reason=reason.name.lower())


def reason_of(finding: Finding) -> Reason | None:
    """None if it has none, or one that a later version added."""
    return Reason.__members__.get((finding.reason or "").upper())
