"""The gate: a snapshot and a budget file in, a verdict out. Nothing here does I/O."""

from sizeguard.gate.checking import check
from sizeguard.gate.result import CheckResult, Finding

__all__ = ["CheckResult", "Finding", "check"]
