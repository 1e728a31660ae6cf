"""What would make the artifacts smaller. docs/advice.md lists the rules."""

from typing import Literal, NamedTuple

# An "own_binary" is one that is not vendored, so that the reader can change how it is compiled.
# A rule on "files" is one on an artifact that also takes a test for the paths to pass over.
# One on "own_binaries" takes all of an artifact's together, and one on a "release" all its files.
Scope = Literal["files", "artifact", "binary", "own_binary", "own_binaries", "release"]


class AdviceRule(NamedTuple):
    # "module.function" in `rules`. The budget file needs the ids without loading the rules.
    function: str
    scope: Scope  # the function takes an Artifact, a Subject or several, and yields Suggestions
    needs_saving: bool = True  # reported only if it saves a noticeable share of the artifact
    is_warning: bool = False  # listed first; its `saving` is an excess, not bytes that a fix saves
    is_droppable: bool = False  # its fix only leaves files out, so `shrink --drop` takes its id
    is_trial: bool = False  # listed last; only a build shows what it saves


ADVICE_RULES = {
    "test-files": AdviceRule("shipping.shipped_tests", "files", is_droppable=True),
    "bytecode": AdviceRule("shipping.bytecode", "files", is_droppable=True),
    "generated-sources": AdviceRule("shipping.generated_sources", "files", is_droppable=True),
    "debug-files": AdviceRule("shipping.debug_files", "files", is_droppable=True),
    "foreign-binary": AdviceRule("foreign.foreign_binary", "files", is_droppable=True),
    "development-files": AdviceRule("unused.development_files", "files", is_droppable=True),
    "debug-build": AdviceRule("unused.debug_builds", "files", is_droppable=True),
    "unloaded-library": AdviceRule("unused.unloaded_libraries", "files", is_droppable=True),
    "unstripped": AdviceRule("packaging.unstripped", "binary"),
    "unstripped-archive": AdviceRule("packaging.unstripped_archives", "artifact"),
    "unused-exports": AdviceRule("exports.unused_exports", "own_binary", needs_saving=False),
    "leaked-exports": AdviceRule("exports.leaked_exports", "own_binary"),
    "repeated-method": AdviceRule("code.repeated_method", "own_binary"),
    "template-copies": AdviceRule("code.template_copies", "own_binary"),
    "identical-code": AdviceRule("code.identical_code", "own_binary"),
    "shared-code": AdviceRule("shared.shared_code", "own_binary"),
    "duplicate-file": AdviceRule("copies.duplicate_files", "files"),
    "duplicate-data": AdviceRule("waste.duplicate_data", "own_binary"),
    "unoptimized": AdviceRule("waste.unoptimized", "binary"),
    "padding": AdviceRule("packaging.padding", "binary"),
    "thin-dependency": AdviceRule("exports.thin_dependency", "own_binary", needs_saving=False),
    "uncompressed": AdviceRule("packaging.uncompressed", "artifact"),
    "recompress": AdviceRule("packaging.recompress", "artifact"),
    "gpu-architectures": AdviceRule("code.gpu_architectures", "own_binary"),
    "build-settings": AdviceRule(
        "settings.build_settings", "own_binaries", needs_saving=False, is_trial=True
    ),
    "stable-abi": AdviceRule("stable_abi.stable_abi", "release", needs_saving=False, is_trial=True),
    "upload-limit": AdviceRule(
        "upload_limit.upload_limit", "artifact", needs_saving=False, is_warning=True
    ),
}
DROPPABLE_RULES = tuple(name for name, rule in ADVICE_RULES.items() if rule.is_droppable)
