"""The `raises` list of a budget: when each limit went up, and why."""

import datetime
from collections.abc import Sequence

from msgspec.structs import replace

from sizeguard.budgets.entry import Entry, nearest
from sizeguard.budgets.maxima import amount_parser
from sizeguard.budgets.model import MaxRule, Raise, Rule

_KEYS = ("rule", "date", "old", "new", "reason")


def with_raises(rules: Sequence[Rule], raises: Entry) -> list[Rule]:
    if not isinstance(raises.value, list):
        raise raises.invalid("is not a list", "start each with a [[budget.raises]] line")
    maxima = {rule.key: rule for rule in rules if isinstance(rule, MaxRule)}
    records: dict[str, list[Raise]] = {key: [] for key in maxima}
    for entry in raises.items():
        keys = entry.table(_KEYS)
        if missing := [key for key in _KEYS if key not in keys]:
            raise entry.error(f"a raise has no {missing[0]}", f"each has {', '.join(_KEYS)}")
        key = keys["rule"].text()
        if key not in maxima:
            rename = f", or write '{nearest(key, maxima)}'" if maxima else ""
            raise keys["rule"].invalid(
                "is not a max limit of this budget", f"delete the record{rename}"
            )
        records[key].append(_parse_raise(keys, maxima[key]))
    return [
        replace(rule, raises=tuple(sorted(records[rule.key], key=lambda record: record.date)))
        if isinstance(rule, MaxRule)
        else rule
        for rule in rules
    ]


def _parse_raise(keys: dict[str, Entry], rule: MaxRule) -> Raise:
    date = keys["date"].value
    if not isinstance(date, datetime.date) or isinstance(date, datetime.datetime):
        raise keys["date"].invalid("is not a date", "write it as 2025-03-14, without quotes")
    number = float if isinstance(rule.limit, float) else int
    old, new = (number(keys[key].parsed(amount_parser(rule.metric))) for key in ("old", "new"))
    if new <= old:
        raise keys["new"].invalid("is not above the old limit")
    return Raise(date=date, old=old, new=new, reason=keys["reason"].text())
