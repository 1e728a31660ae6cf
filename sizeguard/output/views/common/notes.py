"""Notes and warnings as prose.

A saved result holds them as plain text, and may come from a fork. So only wording that is known to
be ours is shown as prose; what fills its gaps, and any other text, stays a name.
"""

import re

from sizeguard.budgets.checking.result import Reason
from sizeguard.output.document import Name, Span, Words, message

_LONGEST = 600  # matching a longer text could take long
_REASONS = "|".join(re.escape(reason.note) for reason in Reason)
_WORDING = (
    rf"(?:[\d,]+ growth limits? not checked: )?(?:{_REASONS})",
    r"the (?:compiler|linker|target) differs: (.+?) -> (.+) \(([^()]+)\)",
    r"the label (.+?) differs: (.+?) -> (.+) \(([^()]+)\)",
    r"only the (?:old|new) build is stripped \((.+)\)",
    r"pass --debug-file the map from linking with (.+)",
    r"no budget covers (.+)",
    r"this build is not stripped",
    r"[\d,]+ files? (?:is|are) now (?:stored|deflated) instead of (?:stored|deflated)",
    r"(?:mostly|most in) (.+)",
    r"(\S+) → (\S+)",
)


def prose(text: str) -> Words:
    matches = (re.fullmatch(wording, text) for wording in _WORDING if len(text) <= _LONGEST)
    match = next(filter(None, matches), None)
    if match is None:
        return (message(text),)
    spans: list[Span] = []
    end = 0
    for number, name in enumerate(match.groups(), 1):
        spans += [text[end : match.start(number)], Name(name)]
        end = match.end(number)
    return (*spans, text[end:])
