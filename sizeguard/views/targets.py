"""Names for the targets of a check that are short enough for a table, and still distinct."""

from collections.abc import Callable, Collection, Sequence

from sizeguard.gate.result import Finding


class TargetNames:
    def __init__(self, findings: Sequence[Finding]) -> None:
        artifacts = {finding.artifact for finding in findings if finding.artifact}
        self._artifacts = _shortest(artifacts, (_platform, _python_and_platform))
        self._binaries = {
            artifact: _shortest(
                {item.binary for item in findings if item.binary and item.artifact == artifact},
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


def _platform(artifact: str) -> str:
    tags = _wheel_tags(artifact)
    return tags[2] if tags else artifact


def _python_and_platform(artifact: str) -> str:
    tags = _wheel_tags(artifact)
    return f"{tags[0]}-{tags[2]}" if tags else artifact


def _wheel_tags(artifact: str) -> list[str]:
    """The first Python, ABI and platform tag; none if this is not the name of a wheel."""
    fields = _file_name(artifact).split("-")
    is_wheel = artifact.endswith(".whl") and len(fields) >= 5
    return [tags.partition(".")[0] for tags in fields[-3:]] if is_wheel else []


def _file_name(path: str) -> str:
    return path.rpartition("/")[2]
