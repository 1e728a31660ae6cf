"""Measure native binaries, gate their size, and say why they grew.

The names in `__all__` are the public API; see docs/api.md.
"""

import importlib
from typing import TYPE_CHECKING, Any

from sizeguard.version import __version__

if TYPE_CHECKING:
    from sizeguard.advice.advising import advise
    from sizeguard.advice.result import Advice, AdviceResult
    from sizeguard.budgets import BudgetFile, load_budgets
    from sizeguard.compare.result import Diff
    from sizeguard.compare.snapshots import diff
    from sizeguard.documents import to_json
    from sizeguard.errors import BudgetError, InputError, SizeguardError
    from sizeguard.gate import CheckResult, Finding, check
    from sizeguard.measurements import load_measurements
    from sizeguard.measuring import measure
    from sizeguard.model import Artifact, Binary, Group, Measurement, Snapshot
    from sizeguard.sequence import Steps, steps

__all__ = [
    "Advice",
    "AdviceResult",
    "Artifact",
    "Binary",
    "BudgetError",
    "BudgetFile",
    "CheckResult",
    "Diff",
    "Finding",
    "Group",
    "InputError",
    "Measurement",
    "SizeguardError",
    "Snapshot",
    "Steps",
    "__version__",
    "advise",
    "check",
    "diff",
    "load_budgets",
    "load_measurements",
    "measure",
    "steps",
    "to_json",
]

# Searched in turn, and only on first use: every command starts by importing this package.
_HOMES = (
    "errors",
    "model",
    "measuring",
    "documents",
    "budgets",
    "gate",
    "advice.advising",
    "compare.snapshots",
    "measurements",
    "sequence",
)


def __getattr__(name: str) -> Any:
    if name in __all__:
        for home in _HOMES:
            module = importlib.import_module(f"{__name__}.{home}")
            if hasattr(module, name):
                return getattr(module, name)
    raise AttributeError(f"module {__name__!r} has no attribute {name!r}")


def __dir__() -> list[str]:
    return __all__
