"""The result of a check, as plain data. Field names are the JSON keys."""

from typing import Literal

from msgspec import Struct

from sizeguard.analysis.changes import Cause
from sizeguard.analysis.overview import Overview
from sizeguard.budgets.model import Raise
from sizeguard.snapshot.model import Problem

Verdict = Literal["pass", "fail", "error"]
FindingStatus = Literal["pass", "warn", "fail", "error", "skipped"]

# The order in which findings are listed.
SEVERITY: tuple[FindingStatus, ...] = ("fail", "error", "warn", "pass", "skipped")
# The rule id of a finding that says that a budget matches nothing.
MATCH_RULE = "match"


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
    artifact: str | None = None
    binary: str | None = None
    arch: str | None = None
    offenders: list[str] = []  # the first hundred, sorted
    note: str | None = None  # why it was not checked, or what else explains it
    causes: list[Cause] = []  # of a broken limit
    causes_are_changes: bool = False  # since the baseline; else they are the largest contributors
    raises: list[Raise] = []  # of a `max` limit, oldest first
    slack: bool = False  # this is the limit's largest target, and still far below it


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
