"""A budget file after validation, and which artifacts and binaries each budget is about."""

import datetime
import zlib
from collections.abc import Iterable
from fractions import Fraction
from typing import Literal

from msgspec import Struct
from msgspec.structs import asdict, replace

from sizeguard.analysis.pairing.names import platform_of
from sizeguard.analysis.pairing.nearness import SLICES, UNIVERSAL
from sizeguard.budgets.lines import KeyPath
from sizeguard.errors import BudgetError
from sizeguard.snapshot.metrics import Family, parse_metric
from sizeguard.snapshot.model import Artifact, Binary
from sizeguard.symbols.buckets import BucketRules
from sizeguard.system.globs import path_matcher, text_matcher

OTHER_PLATFORMS = "other"  # as a budget's platform: those without a budget of their own
Scope = Literal["artifact", "binary"]
ListSubject = Literal["dependencies", "exports", "symbols", "files", "gpu_archs", "requires"]


class Raise(Struct, frozen=True, kw_only=True):
    """One time that a limit was raised on purpose."""

    date: datetime.date
    old: int | float
    new: int | float
    reason: str


class Accepted(Struct, frozen=True, kw_only=True):
    """Growth that is meant, and that the baseline does not have yet."""

    target: str  # a project, its platform and perhaps a binary
    date: datetime.date
    reason: str
    old: int | float = 0  # the baseline's figure at the time
    new: int | float = 0
    names: tuple[str, ...] = ()  # for `allow_new`, in place of figures
    since: str = ""  # the version of that baseline
    version: str = ""  # the version of the build that grew

    @property
    def id(self) -> str:
        """By which a store's record says that its commit had this growth."""
        facts = self.target, str(self.date), self.old, self.new, self.names
        return f"{zlib.crc32(repr(facts).encode()):08x}"


class BaseRule(Struct, frozen=True, kw_only=True):
    key: str  # as the file spells it, "max.text_size"; also the rule's id in results
    line: int
    scope: Scope  # whether it is checked on each selected artifact or each selected binary

    @property
    def limits_a_bucket(self) -> bool:
        metric = self.metric if isinstance(self, MaxRule | GrowthRule) else ""
        return parse_metric(metric).family is Family.BUCKET

    @property
    def is_on_gpu_code(self) -> bool:
        return self.key.startswith(("gpu_archs.", "max.gpu_size", "max_growth.gpu_size"))

    @property
    def counts_dependencies(self) -> bool:
        """Whether it is about all that a wheel installs, and not about what its project built."""
        metric = self.metric if isinstance(self, MaxRule | GrowthRule) else ""
        is_total = metric in ("installed_size", "file_count", "distributions")
        return is_total or self.key.startswith("requires.")

    @property
    def sees_inside(self) -> bool:
        """Whether it holds for nested binaries too, and not only for an artifact's own."""
        on_symbols = self.key.startswith("symbols.")
        return isinstance(self, StrippedRule) or on_symbols or self.is_on_gpu_code


class MaxRule(BaseRule, frozen=True, kw_only=True):
    metric: str
    limit: int | float  # a float only for measurements
    reference: int | float | None = None  # when the limit is a reference plus a margin
    raises: tuple[Raise, ...] = ()  # oldest first
    path: KeyPath = ()  # of its value in the file
    unit: str = ""  # of a measurement's limit, if the file gives one


class GrowthRule(BaseRule, frozen=True, kw_only=True):
    """Growth may be the larger of `amount` and `share` of the baseline's figure."""

    metric: str
    amount: Fraction
    share: Fraction
    unit: str = ""  # of a measurement's `amount`, if the file gives one
    accepted: tuple[Accepted, ...] = ()


class NoNewRule(BaseRule, frozen=True, kw_only=True):
    subject: Literal["dependencies", "exports", "gpu_archs", "requires"]
    accepted: tuple[Accepted, ...] = ()


class StrippedRule(BaseRule, frozen=True, kw_only=True):
    """The binary must be stripped."""


class ListRule(BaseRule, frozen=True, kw_only=True):
    subject: ListSubject
    mode: Literal["allow", "deny"]
    patterns: tuple[str, ...]


Rule = MaxRule | GrowthRule | NoNewRule | StrippedRule | ListRule


class Selector(Struct, frozen=True, kw_only=True):
    """Every field must match, through any one of its values. An empty field matches all."""

    artifact: tuple[str, ...] = ()
    binary: tuple[str, ...] = ()
    format: tuple[str, ...] = ()
    arch: tuple[str, ...] = ()
    kind: tuple[str, ...] = ()
    labels: dict[str, str] = {}
    platform: tuple[str, ...] = ()
    named: tuple[str, ...] = ()  # the platforms of the budgets that have one of its rules

    @property
    def narrows_binaries(self) -> bool:
        return bool(self.binary or self.format or self.arch or self.kind)

    def admits(self, binary: Binary) -> bool:
        """Whether its format, architecture and kind match, whatever its path."""
        return (
            (not self.format or binary.format in self.format)
            and (not self.arch or binary.arch in self.arch)
            and (not self.kind or binary.kind in self.kind)
        )

    def binaries_of(self, artifact: Artifact) -> list[Binary]:
        is_named = path_matcher(self.binary or ["*"])
        return [item for item in artifact.binaries if is_named(item.path) and self.admits(item)]

    def is_for(self, artifact: Artifact) -> bool:
        """Whether its platform matches. A job of a matrix is not asked for the others' files."""
        if not self.platform:
            return True
        own = named_platforms(artifact)
        is_other = OTHER_PLATFORMS in self.platform and own.isdisjoint(self.named)
        return is_other or not own.isdisjoint(self.platform)

    def has_labels(self, artifact: Artifact) -> bool:
        return all(
            name in artifact.labels and text_matcher([pattern])(artifact.labels[name])
            for name, pattern in self.labels.items()
        )

    def candidates(self, artifacts: Iterable[Artifact]) -> list[Artifact]:
        """By name, labels and platform alone, whatever binaries they hold."""
        is_named = path_matcher(self.artifact or ["*"])
        return [a for a in artifacts if is_named(a.name) and self.has_labels(a) and self.is_for(a)]

    def select(self, artifacts: Iterable[Artifact]) -> list[Artifact]:
        """If it says anything about binaries, it skips the artifacts that hold none such."""
        found = self.candidates(artifacts)
        return list(filter(self.binaries_of, found)) if self.narrows_binaries else found

    def describe(self) -> str:
        """Its conditions, as `binary 'libx.so', format 'elf'`."""
        fields = asdict(replace(self, named=()))
        fields |= {f"labels.{name}": (pattern,) for name, pattern in fields.pop("labels").items()}
        return ", ".join(
            f"{key} " + " or ".join(f"'{value}'" for value in values)
            for key, values in fields.items()
            if values
        )


def named_platforms(artifact: Artifact) -> set[str]:
    """A universal build is twice the size, so the budget of one of its slices is not for it."""
    own = set(platform_of(artifact).split("+"))
    if UNIVERSAL in own or own.issuperset(SLICES):
        return own.difference(SLICES) | {UNIVERSAL}
    return own


class Budget(Struct, frozen=True, kw_only=True):
    name: str
    line: int
    selector: Selector
    rules: tuple[Rule, ...]  # in the order of the file
    warn_at: Fraction | None = None  # a share of each limit
    optional: bool = False
    keep: bool = False  # its limits are set from outside, so upkeep leaves them alone
    path: KeyPath = ()  # of its table in the file


class BudgetFile(Struct, frozen=True, kw_only=True):
    path: str
    budgets: tuple[Budget, ...]
    buckets: BucketRules  # the default set, with the file's own added or put in their place
    ignored_advice: tuple[str, ...] = ()
    ignored_advice_paths: dict[str, tuple[str, ...]] = {}  # patterns, by rule

    @property
    def needs_symbols(self) -> bool:
        """Whether checking needs symbol tables, which are the slow part of measuring."""
        return any(
            rule.limits_a_bucket
            or (isinstance(rule, ListRule | NoNewRule) and rule.subject in ("exports", "symbols"))
            for budget in self.budgets
            for rule in budget.rules
        )

    def select(self, only: Iterable[str] = ()) -> "BudgetFile":
        """Keep the budgets whose names match a glob, or all of them when there is no glob.

        Limits from outside, such as an upload cap, stay for whatever they match.
        Raises `BudgetError` for a file without budgets and for a glob that matches none, since
        checking nothing would pass.
        """
        if not self.budgets:
            raise BudgetError(
                f"{self.path} has no budgets",
                'add a [[budget]] table with a name and a limit, such as max.file_size = "2 MiB"',
            )
        patterns = [only] if isinstance(only, str) else list(only)
        if not patterns:
            return self
        names = [budget.name for budget in self.budgets]
        for pattern in patterns:
            if not any(map(text_matcher([pattern]), names)):
                raise BudgetError(
                    f"{self.path} has no budget whose name matches '{pattern}'",
                    f"its budgets are {', '.join(names)}",
                )
        wanted = text_matcher(patterns)
        kept = (
            item if wanted(item.name) else replace(item, optional=True)
            for item in self.budgets
            if wanted(item.name) or item.keep
        )
        return replace(self, budgets=tuple(kept))
