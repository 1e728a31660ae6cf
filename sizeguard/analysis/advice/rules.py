"""The ids of the advice rules, apart from the rules so that the budget file can name them."""

ADVICE_RULES = (
    "unstripped",
    "unused-exports",
    "leaked-exports",
    "repeated-method",
    "template-copies",
    "identical-code",
    "duplicate-file",
    "padding",
    "thin-dependency",
    "upload-limit",
)
