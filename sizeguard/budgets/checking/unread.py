"""Which rules would have applied to the files that were not read, and what a check says of them."""

import re
from collections.abc import Callable, Iterator, Sequence

from msgspec.structs import replace

from sizeguard.budgets.checking.nested import nested_targets, selects_path
from sizeguard.budgets.checking.result import Finding, Reason, noted
from sizeguard.budgets.checking.rules import judge_files
from sizeguard.budgets.model import Budget, ListRule, Rule, Selector, StrippedRule
from sizeguard.snapshot.knowledge import CONTAINERS, unopened_in, with_current_kind
from sizeguard.snapshot.model import ARCHIVE_NAME, INSIDE, Snapshot, Unread
from sizeguard.system.globs import path_matcher
from sizeguard.system.wording import counted, short_size

_FILES_NAMED = 3
_HARMLESS = ("data", "link")  # a kind from a later version is not
_READ_IN_PART = "damaged"  # which is worth a warning, and hides nothing from a rule
_INTERPRETER = re.compile(r"bin/(python|pypy|𝜋thon)[\w.]*")  # which every environment links to
_TAKE_AS_IT_IS = 'to take it as plain data, name it in this budget: files.allow = ["*", "{}"]'


def unread_findings(budget: Budget, rule: Rule, snapshot: Snapshot) -> Iterator[Finding]:
    blank = Finding(budget=budget.name, target="", rule=rule.key, status="error", line=rule.line)
    selector, is_vouched_for = budget.selector, _named_as_data(budget)
    choose = selector.select if rule.scope == "artifact" else selector.candidates
    # A limit on a whole artifact has all its bytes, read or not.
    is_total = rule.scope == "artifact" and not isinstance(rule, ListRule)
    for artifact in () if is_total else choose(snapshot.artifacts):
        for file in unopened_in(artifact):
            if _applies_to_member(rule, selector, file) and not is_vouched_for(file):
                finding = replace(blank, target=f"{artifact.name}:{file.path}")
                finding = _judged(replace(finding, artifact=artifact.name, binary=file.path), file)
                if finding.status == "error":
                    way_out = _TAKE_AS_IT_IS.format(file.path)
                    finding = replace(finding, note=f"{finding.note}; {way_out}")
                yield finding
    # Labels describe a whole run, and so its other files too.
    if any(map(selector.has_labels, snapshot.artifacts)):
        yield from _on_passed_over(blank, rule, selector, snapshot.passed_over)


def _named_as_data(budget: Budget) -> Callable[[Unread], bool]:
    """A wildcard does not count, since it would also take the next such file unseen."""
    lists = (r for r in budget.rules if isinstance(r, ListRule) and r.key == "files.allow")
    is_named = path_matcher(
        [p for r in lists for p in r.patterns if not re.search(r"[*?]", p)], folders=False
    )
    return lambda file: file.kind != "debug" and is_named(file.path)


def unread_warnings(snapshot: Snapshot, budgets: Sequence[Budget]) -> list[str]:
    """One line for each artifact, and one for all the directories, however many files they have."""
    warnings = [
        f"{counted(len(files), 'file')} of {artifact.name} not opened: {_summary(files)}"
        for artifact in snapshot.artifacts
        if (files := [file for file in unopened_in(artifact) if file.kind not in _HARMLESS])
    ]
    for artifact in snapshot.artifacts:
        links = (file for file in artifact.unopened if file.kind == "link")
        if files := [file for file in links if not _INTERPRETER.fullmatch(file.path)]:
            count = counted(len(files), "link")
            warnings.append(f"{count} of {artifact.name} not followed: {_summary(files)}")
    if files := [file for file in snapshot.passed_over if file.kind != "link" or file.reason]:
        size = short_size(sum(file.size for file in files))
        warnings.append(f"{counted(len(files), 'file')} ({size}) passed over: {_summary(files)}")
    return warnings + [text for budget in budgets for text in _not_covered(budget, snapshot)]


def _not_covered(budget: Budget, snapshot: Snapshot) -> Iterator[str]:
    """The libraries and programs in archives, to which the budget's limits do not reach."""
    rules = [rule.key for rule in budget.rules if rule.scope == "binary" and not rule.sees_inside]
    inside = nested_targets(budget.selector, snapshot.artifacts) if rules else ()
    if names := [item.name for item in inside if item.binary and item.binary.kind != "object"]:
        rest = f" and {counted(len(names) - 1, 'other')}" * bool(names[1:])
        yield (
            f"{names[0]}{rest} not covered by {', '.join(rules)} of budget '{budget.name}': "
            "binaries in an archive or a compressed file count only in the artifact's size"
        )


def _summary(files: Sequence[Unread]) -> str:
    ranked = sorted(files, key=lambda file: (file.kind in _HARMLESS, not file.reason, -file.size))
    named = [f"{file.path} {file.reason}".rstrip() for file in ranked[:_FILES_NAMED]]
    rest = len(files) - len(named)
    return "; ".join(named + [f"and {counted(rest, 'other')}"] * (rest > 0))


def _on_passed_over(
    blank: Finding, rule: Rule, selector: Selector, files: Sequence[Unread]
) -> Iterator[Finding]:
    """Each file stands where an artifact would, so the selector is held against its name."""
    is_artifact = path_matcher(selector.artifact or ["*"])
    files = [file for file in files if is_artifact(file.path)]
    ignored = (*_HARMLESS, "debug", *["gpu"] * (not rule.is_on_gpu_code))
    for file in map(with_current_kind, files):
        if file.kind not in ignored and _may_select(selector, file):
            yield _judged(replace(blank, target=file.path), file)
    if isinstance(rule, ListRule) and rule.subject == "files" and not selector.narrows_binaries:
        finding = replace(blank, target="other files of the directory")
        if (finding := judge_files(finding, rule, (f.path for f in files))).status == "fail":
            yield finding


def _applies_to_member(rule: Rule, selector: Selector, file: Unread) -> bool:
    if file.kind in (*_HARMLESS, _READ_IN_PART) or (file.kind == "gpu" and not rule.is_on_gpu_code):
        return False
    if isinstance(rule, ListRule) and rule.subject == "files":
        is_listed = rule.mode == "deny" or ARCHIVE_NAME.search(file.path) is not None
        return file.kind == "archive" and is_listed
    if rule.scope == "artifact" or not _may_select(selector, file):
        return False
    if file.kind == "debug":
        return isinstance(rule, StrippedRule)
    return rule.sees_inside or (file.kind not in CONTAINERS and INSIDE not in file.path)


def _may_select(selector: Selector, file: Unread) -> bool:
    """What is unknown about the file counts as a match."""
    if selector.format and file.format and file.format not in selector.format:
        return False
    is_object = file.kind in ("object", "static_library")
    if selector.kind and is_object and "object" not in selector.kind:
        return False
    if selects_path(selector)(file.path):
        return True
    if file.kind == "static_library":
        return selects_path(selector)(f"{file.path}{INSIDE}*.o")
    return file.kind == "archive" and any(_may_reach(p, file.path) for p in selector.binary)


def _may_reach(pattern: str, archive: str) -> bool:
    """A plain name means one known binary, and it is an error anyway if that is not found."""
    start, *rest = re.split(r"[*?\[]", pattern.removeprefix("./").lstrip("/"), maxsplit=1)
    if INSIDE in pattern and start.startswith(archive + INSIDE):
        return True
    return bool(rest) and ("/" not in pattern or archive.startswith(start))


def _judged(finding: Finding, file: Unread) -> Finding:
    if file.kind == "debug":
        note = f"it is {short_size(file.size)} of debug information"
        return replace(finding, status="fail", limit=True, actual=False, note=note)
    return replace(noted(finding, Reason.NOT_OPENED), note=f"{file.path} {file.reason}")
