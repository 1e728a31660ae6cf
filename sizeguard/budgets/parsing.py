"""Validate the tables of a budget file: its buckets, and each budget's selector and rules."""

import re
from collections.abc import Collection, Iterator, Sequence
from fractions import Fraction
from typing import get_args

from msgspec.structs import replace

from sizeguard.analysis.advice import ADVICE_RULES
from sizeguard.analysis.pairing.names import (
    ARCHITECTURES,
    canonical_arch,
    distribution_key,
    platform_named,
)
from sizeguard.budgets.entry import Entry, nearest
from sizeguard.budgets.metric_rules import (
    metric_names,
    parse_growth,
    parse_maxima,
    with_accepted,
    with_raises,
)
from sizeguard.budgets.model import (
    OTHER_PLATFORMS,
    Budget,
    BudgetFile,
    ListRule,
    ListSubject,
    NoNewRule,
    Rule,
    Scope,
    Selector,
    StrippedRule,
)
from sizeguard.budgets.quantities import parse_percent
from sizeguard.formats import FORMATS
from sizeguard.snapshot.model import BINARY_KINDS
from sizeguard.symbols.buckets import DEFAULT_BUCKETS, OTHER, BucketRules

_SUBJECTS: tuple[ListSubject, ...] = get_args(ListSubject)
BUDGET_KEYS = (
    "name",
    *("artifact", "platform", "binary", "format", "arch", "kind", "labels"),
    "optional",
    "max",
    "max_growth",
    "warn_at",
    "keep",
    "raises",
    "accepted",
    "stripped",
    *_SUBJECTS,
)
_GPU_ARCH = re.compile(
    r"(sm|compute|lto|kind\d+)_\d{2,}[af]?|((sm|compute|lto)(_\d*)?)?[*?\[{][^.A-Z]*"
)
_FORMAT_SPELLINGS = {text: name for name, traits in FORMATS.items() for text in traits.spellings}


def parse_budget_file(root: Entry) -> BudgetFile:
    if isinstance(root.value, dict) and (stray := [k for k in root.value if k in BUDGET_KEYS]):
        header = ".".join(map(str, (*root.path, "budget")))
        raise root.table()[stray[0]].error(
            f"'{stray[0]}' stands outside any budget", f"put it under a [[{header}]] line"
        )
    tables = root.table(("budget", "buckets", "advice"))
    buckets = dict(DEFAULT_BUCKETS)
    if "buckets" in tables:
        buckets |= _parse_buckets(tables["buckets"])
    budgets: dict[str, Budget] = {}
    for entry in tables["budget"].items() if "budget" in tables else ():
        budget = _parse_budget(entry, buckets)
        if budget.name in budgets:
            raise entry.error(
                f"the budget name '{budget.name}' is already used on line "
                f"{budgets[budget.name].line}",
                "give each budget its own name",
            )
        budgets[budget.name] = budget
    advice = tables["advice"].table(("ignore", "ignore_paths")) if "advice" in tables else {}
    return BudgetFile(
        path=root.file,
        budgets=tuple(_with_named_platforms(item, budgets.values()) for item in budgets.values()),
        buckets=buckets,
        ignored_advice=_parse_ignored_rules(advice.get("ignore")),
        ignored_advice_paths=_parse_ignored_paths(advice.get("ignore_paths")),
    )


def _parse_ignored_paths(table: Entry | None) -> dict[str, tuple[str, ...]]:
    rules = table.table(ADVICE_RULES) if table else {}
    return {rule: tuple(map(Entry.path_pattern, entry.items())) for rule, entry in rules.items()}


def _parse_ignored_rules(ignore: Entry | None) -> tuple[str, ...]:
    for item in ignore.items() if ignore else ():
        if item.text() not in ADVICE_RULES:
            raise item.invalid(
                f"is not an advice rule; the nearest is '{nearest(item.text(), ADVICE_RULES)}'",
                f"the rules are {', '.join(ADVICE_RULES)}",
            )
    return ignore.texts() if ignore else ()


def _parse_buckets(table: Entry) -> BucketRules:
    buckets: dict[str, Sequence[str] | re.Pattern[str]] = {}
    for name, entry in table.table().items():
        if name == OTHER:
            raise entry.error("the bucket 'other' is reserved for what no bucket matches")
        if not re.fullmatch(r"[\w-]+", name):
            raise entry.error(f"'{name}' cannot name a bucket", "use letters, digits, _ and -")
        if entry.value in ([], {}):
            raise entry.invalid("is empty", "give a list of words, or { regex = '...' }")
        is_regex = isinstance(entry.value, dict)
        buckets[name] = _bucket_regex(entry) if is_regex else _bucket_words(entry)
    return buckets


def _bucket_regex(entry: Entry) -> re.Pattern[str]:
    source = entry.table(("regex",))["regex"]
    try:
        return re.compile(source.text())
    except (re.error, OverflowError) as error:
        raise source.invalid(f"is not a regular expression: {error}") from None


def _bucket_words(entry: Entry) -> tuple[str, ...]:
    for item in entry.items():
        if not re.fullmatch(r"[\w: ]+", item.text()):
            raise item.invalid("is not a word", "for a pattern, write { regex = '...' }")
    return entry.texts()


def _with_named_platforms(budget: Budget, budgets: Collection[Budget]) -> Budget:
    """A budget on something else must not take its platform out of the "other" ones."""
    rules = {(rule.key, rule.scope) for rule in budget.rules}
    alike = (item for item in budgets if any((r.key, r.scope) in rules for r in item.rules))
    named = tuple(platform for item in alike for platform in item.selector.platform)
    return replace(budget, selector=replace(budget.selector, named=named))


def _parse_budget(entry: Entry, buckets: Collection[str]) -> Budget:
    if not isinstance(entry.value, dict):
        raise entry.invalid("is not a table", "start each budget with a [[budget]] line")
    name = entry.value.get("name")
    label = f"budget '{name}'" if isinstance(name, str) else "unnamed budget"
    entry = replace(entry, key="", budget=label)
    for key, item in entry.table().items():
        if key not in BUDGET_KEYS:
            # Whole limits are offered too, for slips such as `max_file_size` and `text_size`.
            raise item.unknown([*BUDGET_KEYS, *(f"max.{m}" for m in metric_names(buckets))])
    keys = entry.table()
    if "name" not in keys:
        raise entry.error("the key 'name' is missing", 'add a line such as name = "wheels"')
    selector = _parse_selector(keys)
    rules = sorted(_parse_rules(keys, selector, buckets), key=lambda rule: rule.line)
    if not rules:
        raise entry.error("it has no rules", 'add a limit, such as max.file_size = "2 MiB"')
    if "raises" in keys:
        rules = with_raises(rules, keys["raises"])
    if "accepted" in keys:
        rules = with_accepted(rules, keys["accepted"])
    return Budget(
        name=keys["name"].text(),
        line=entry.line,
        selector=selector,
        rules=tuple(rules),
        warn_at=_parse_warn_at(keys["warn_at"]) if "warn_at" in keys else None,
        optional="optional" in keys and keys["optional"].flag(),
        keep="keep" in keys and keys["keep"].flag(),
        path=entry.path,
    )


def _parse_selector(keys: dict[str, Entry]) -> Selector:
    def values(key: str) -> list[Entry]:
        if key in keys and keys[key].value == []:
            raise keys[key].invalid("is empty", "leave the key out to match everything")
        return keys[key].items() if key in keys else []

    labels = keys["labels"].table() if "labels" in keys else {}
    return Selector(
        artifact=tuple(item.path_pattern() for item in values("artifact")),
        binary=tuple(item.path_pattern() for item in values("binary")),
        format=tuple(_choice(item, FORMATS) for item in values("format")),
        arch=tuple(_arch(item) for item in values("arch")),
        kind=tuple(_choice(item, BINARY_KINDS) for item in values("kind")),
        labels={name: item.pattern() for name, item in labels.items()},
        platform=tuple(_platform(item) for item in values("platform")),
    )


def _platform(entry: Entry) -> str:
    """A misspelt one would match nothing, and its budget would never be checked."""
    name = entry.text() if entry.text() == OTHER_PLATFORMS else platform_named(entry.text())
    if name is None:
        hint = 'write one such as "linux-x86_64", "musllinux-aarch64", "macos-arm64" or "win_amd64"'
        raise entry.invalid("is not a known platform", hint)
    return name


def _choice(entry: Entry, choices: Collection[str]) -> str:
    text = entry.text().lower()
    text = _FORMAT_SPELLINGS.get(text, text)
    if text not in choices:
        raise entry.invalid(f"is not a known {entry.key}", f"use one of {', '.join(choices)}")
    return text


def _arch(entry: Entry) -> str:
    arch = canonical_arch(entry.text())
    if arch is not None:
        return arch
    if entry.text().lower().startswith("universal"):
        hint = 'each slice is a binary of its own: write arch = ["x86_64", "aarch64"]'
    else:
        hint = f"the nearest known one is {nearest(entry.text(), ARCHITECTURES)}"
    raise entry.invalid("is not a known architecture", hint)


def _gpu_arch(entry: Entry) -> str:
    """A denied "sm90" or "9.0" would match nothing, and so pass."""
    pattern = entry.pattern()
    if not _GPU_ARCH.fullmatch(pattern):
        raise entry.invalid(
            "is not a GPU architecture",
            'write "sm_90" or "sm_90a" for machine code, "compute_90" for PTX, or a glob: "sm_5*"',
        )
    return pattern


def _distribution(entry: Entry) -> str:
    """A denied "protobuf>=4" or "requests[socks]" would match nothing, and so pass."""
    if not re.fullmatch(r"(?![-_.])[\w.*?-]+(?<![-_.])", entry.pattern(), re.ASCII):
        raise entry.invalid(
            "is not the name of a distribution",
            'write it without a version or extras, as "protobuf", or a glob: "nvidia-*"',
        )
    return distribution_key(entry.pattern())


def _parse_warn_at(entry: Entry) -> Fraction:
    share = entry.parsed(parse_percent)
    if not 0 < share <= 1:
        raise entry.invalid("is out of range", 'use a share of the limit, such as "95%"')
    return share


def _parse_rules(
    keys: dict[str, Entry], selector: Selector, buckets: Collection[str]
) -> Iterator[Rule]:
    if "max" in keys:
        yield from parse_maxima(keys["max"], selector, buckets)
    if "max_growth" in keys:
        yield from parse_growth(keys["max_growth"], selector, buckets)
    if "stripped" in keys and keys["stripped"].flag():
        yield StrippedRule(key="stripped", line=keys["stripped"].line, scope="binary")
    for subject in _SUBJECTS:
        if subject in keys:
            yield from _parse_lists(keys[subject], subject, selector)


def _parse_lists(table: Entry, subject: ListSubject, selector: Selector) -> Iterator[Rule]:
    scope: Scope = "artifact" if subject in ("files", "requires") else "binary"
    if scope == "artifact" and selector.binary:
        raise table.error(
            f"'{subject}' is about a whole artifact, but this budget has a 'binary' key",
            "move it to a budget without 'binary'",
        )
    comparable = subject not in ("symbols", "files")
    read = {
        "files": Entry.path_pattern,
        "dependencies": Entry.path_pattern,
        "gpu_archs": _gpu_arch,
        "requires": _distribution,
    }.get(subject, Entry.pattern)
    for mode, entry in table.table(("allow", "deny", *["allow_new"] * comparable)).items():
        if mode == "allow_new":
            if not entry.flag() and subject != "symbols" and subject != "files":
                yield NoNewRule(key=entry.key, line=entry.line, scope=scope, subject=subject)
            continue
        patterns = tuple(map(read, entry.items()))
        if patterns or mode == "allow":  # an empty allow list allows nothing
            yield ListRule(
                key=entry.key,
                line=entry.line,
                scope=scope,
                subject=subject,
                mode="allow" if mode == "allow" else "deny",
                patterns=patterns,
            )
