"""Measure native binaries, gate their size, and say why they grew.

The names in `__all__` are the public API; see docs/api.md.
"""

import importlib
from typing import TYPE_CHECKING, Any

__version__ = "0.2.0"

if TYPE_CHECKING:
    from sizeguard.analysis.advice.advising import advise as advise
    from sizeguard.analysis.advice.result import Advice as Advice
    from sizeguard.analysis.advice.result import AdviceResult as AdviceResult
    from sizeguard.analysis.compare.diff import diff as diff
    from sizeguard.analysis.compare.result import Diff as Diff
    from sizeguard.analysis.steps import Steps as Steps
    from sizeguard.analysis.steps import steps as steps
    from sizeguard.analysis.why.explaining import why as why
    from sizeguard.analysis.why.result import Why as Why
    from sizeguard.budgets.checking.checking import check as check
    from sizeguard.budgets.checking.result import CheckResult as CheckResult
    from sizeguard.budgets.checking.result import Finding as Finding
    from sizeguard.budgets.discovery import load_budgets as load_budgets
    from sizeguard.budgets.model import BudgetFile as BudgetFile
    from sizeguard.errors import BudgetError as BudgetError
    from sizeguard.errors import InputError as InputError
    from sizeguard.errors import SizeguardError as SizeguardError
    from sizeguard.measuring.debug.files import DebugFiles as DebugFiles
    from sizeguard.pipeline.session import measure as measure
    from sizeguard.shrinking.result import ShrinkResult as ShrinkResult
    from sizeguard.shrinking.shrinking import shrink as shrink
    from sizeguard.snapshot.documents import to_json as to_json
    from sizeguard.snapshot.measurements import load_measurements as load_measurements
    from sizeguard.snapshot.model import Artifact as Artifact
    from sizeguard.snapshot.model import Binary as Binary
    from sizeguard.snapshot.model import Group as Group
    from sizeguard.snapshot.model import Measurement as Measurement
    from sizeguard.snapshot.model import Snapshot as Snapshot
    from sizeguard.tuning.result import TuneResult as TuneResult
    from sizeguard.tuning.tuning import tune as tune

# Each is imported on first use, since every command starts by importing this package.
_NAMES_BY_MODULE = {
    "analysis.advice.advising": ("advise",),
    "analysis.advice.result": ("Advice", "AdviceResult"),
    "analysis.compare.result": ("Diff",),
    "analysis.compare.diff": ("diff",),
    "analysis.steps": ("Steps", "steps"),
    "analysis.why.explaining": ("why",),
    "analysis.why.result": ("Why",),
    "budgets.checking.checking": ("check",),
    "budgets.checking.result": ("CheckResult", "Finding"),
    "budgets.discovery": ("load_budgets",),
    "budgets.model": ("BudgetFile",),
    "errors": ("BudgetError", "InputError", "SizeguardError"),
    "measuring.debug.files": ("DebugFiles",),
    "pipeline.session": ("measure",),
    "shrinking.result": ("ShrinkResult",),
    "shrinking.shrinking": ("shrink",),
    "snapshot.documents": ("to_json",),
    "snapshot.measurements": ("load_measurements",),
    "snapshot.model": ("Artifact", "Binary", "Group", "Measurement", "Snapshot"),
    "tuning.result": ("TuneResult",),
    "tuning.tuning": ("tune",),
}
_MODULES = {name: module for module, names in _NAMES_BY_MODULE.items() for name in names}
__all__ = sorted([*_MODULES, "__version__"])


def __getattr__(name: str) -> Any:
    if name not in _MODULES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(importlib.import_module(f"{__name__}.{_MODULES[name]}"), name)


def __dir__() -> list[str]:
    return __all__
