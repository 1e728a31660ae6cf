"""The gate: a snapshot and a budget file in, a verdict out. Nothing here does I/O."""

from sizeguard.budgets.checking.checking import check
from sizeguard.budgets.checking.result import CheckResult, Finding

__all__ = ["CheckResult", "Finding", "check"]
