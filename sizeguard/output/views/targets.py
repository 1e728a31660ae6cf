"""Names for the targets of a check that are short enough for a table, and still distinct."""

from collections.abc import Callable, Collection, Sequence
from functools import partial

from sizeguard.budgets.checking.result import Finding

_WHEEL_FORMS = ("{platform}", "{python}-{platform}", "{project}-{platform}")


class TargetNames:
    def __init__(self, findings: Sequence[Finding]) -> None:
        artifacts = {finding.artifact for finding in findings if finding.artifact is not None}
        self._artifacts = _shortest(
            artifacts, [partial(_wheel_name, form) for form in _WHEEL_FORMS]
        )
        self._binaries = {
            artifact: _shortest(
                {f.binary for f in findings if f.binary is not None and f.artifact == artifact},
                (_file_name,),
            )
            for artifact in artifacts
        }

    def short(self, finding: Finding) -> str:
        artifact, binary = finding.artifact, finding.binary
        if artifact is None:
            return finding.target
        several = len(self._artifacts) > 1
        if binary is None:
            return self._artifacts[artifact] if several else artifact
        whole = f"{artifact}:{binary}"
        if not finding.target.startswith(whole):  # a lone binary
            return finding.target
        name = self._binaries[artifact][binary] + finding.target.removeprefix(whole)
        return f"{self._artifacts[artifact]}:{name}" if several else name


def _shortest(names: Collection[str], forms: Sequence[Callable[[str], str]]) -> dict[str, str]:
    """Give each name the first form that it shares with no other, or else leave it whole."""
    short = {name: name for name in names}
    for form in reversed(forms):
        owners: dict[str, list[str]] = {}
        for name in names:
            owners.setdefault(form(name), []).append(name)
        short |= {owner[0]: text for text, owner in owners.items() if len(owner) == 1}
    return short


def _wheel_name(form: str, artifact: str) -> str:
    """Fill in the first of each kind of tag. A name that is not a wheel's stays as it is."""
    fields = _file_name(artifact).split("-")
    if not artifact.endswith(".whl") or len(fields) < 5:
        return artifact
    python, _, platform = (tags.partition(".")[0] for tags in fields[-3:])
    return form.format(project=fields[0], python=python, platform=platform)


def _file_name(path: str) -> str:
    return path.rpartition("/")[2]
