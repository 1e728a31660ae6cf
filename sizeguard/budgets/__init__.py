"""The budget file: finding it, reading it, and what it says."""

from sizeguard.budgets.discovery import find_budgets, load_budgets
from sizeguard.budgets.model import Budget, BudgetFile

__all__ = ["Budget", "BudgetFile", "find_budgets", "load_budgets"]
