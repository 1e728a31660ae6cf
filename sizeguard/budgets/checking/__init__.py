"""The gate: a snapshot and a budget file in, a verdict out."""

from sizeguard.budgets.checking.checking import check
from sizeguard.budgets.checking.result import CheckResult, Finding

__all__ = ["CheckResult", "Finding", "check"]
