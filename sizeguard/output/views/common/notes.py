"""Notes and warnings as prose.

A saved result holds them as plain text, and may come from a fork. So only wording that is known to
be ours is shown as prose; what fills its gaps, and any other text, stays a name.
"""

import re

from sizeguard.budgets.checking.result import Reason
from sizeguard.output.document import Name, Span, Words, message

_LONGEST = 600  # matching a longer text could take long
_REASONS = "|".join(re.escape(reason.note) for reason in Reason)
# What a change of the build can be. One cause may have two of them.
_SETTING = "|".join(
    [
        r"(?:lib(?:stdc\+\+|c\+\+|gfortran|gcc)|Microsoft's runtime|the OpenMP runtime) "
        r"(?:is now|is no longer|seems to be now|seems no longer to be) linked statically",
        r"a call of reflect's Method or MethodByName (?:now|no longer) keeps every exported method",
        r"optimization seems to be (?:on|off) now",
        r"(?:(?:debug )?assertions|overflow checks| and ){1,5} seem to be (?:on|off) now",
        r"panics seem to (?:unwind|abort) now",
        r"it seems to be optimized for (?:speed|size) now",
        r"the build's settings seem to have changed, such as optimization or LTO, "
        r"or else a widely used type",
        r"the compiler seems to have changed, along with the linker",
        r"the (?:flags|compiler) changed from (.+?) to (.+?)",
        r"the flags (?:now|no longer) have (.+?)",
    ]
)
_WORDING = (
    rf"(?:[\d,]+ growth limits? not checked: )?(?:{_REASONS})",
    rf"(?:{_SETTING})(?: and (?:{_SETTING}))?(?: \(([^()]+)\))?",
    r"[\d,]+ binaries became one, (.+)",
    r"(.+) became [\d,]+ binaries",
    r"[\d,]+ binaries",
    r"about [\d,]+ (?:more|fewer) functions that look alike, as a template's instances do",
    r"about [\d,]+ more functions? that nothing seems to call(?:, one with the text (.+))?",
    r"about [\d,]+ more functions that nothing seems to call, such as (.+)",
    r"nothing seems to call it",
    r"its code is in [\d,]+ functions?(?:, and was in [\d,]+)?",
    r"version (.+)",
    r"the (?:compiler|linker|target) differs: (.+?) -> (.+) \(([^()]+)\)",
    r"the label (.+?) differs: (.+?) -> (.+) \(([^()]+)\)",
    r"only the (?:old|new) build is stripped \((.+)\)",
    r"pass --debug-file the map from linking with (.+)",
    r"the (?:old|new) build has lost most of its evidence: \d+% of its code has an owner, "
    r"against \d+%, so its changed code cannot be placed \((.+)\)",
    r"no budget covers (.+)",
    r"(?:this|the old) build (?:is|was) not stripped",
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
        if name is not None:
            spans += [text[end : match.start(number)], Name(name)]
            end = match.end(number)
    return (*spans, text[end:])
