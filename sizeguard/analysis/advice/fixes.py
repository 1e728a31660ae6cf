"""Word the fixes that depend on the compiler, the linker or the wheel's build back end."""

from typing import NamedTuple

from sizeguard.analysis.advice.back_ends import BackEnd, back_end_of
from sizeguard.analysis.advice.subject import Subject
from sizeguard.formats.traits import Recipes

_KEEP_NAMES = "Keep the unstripped file, for crash reports and `--debug-file`."
_STRIP_SETTINGS: dict[BackEnd, str] = {
    "setuptools": "add `{flag}` to the extension's `extra_link_args`",
    "scikit-build-core": "set `install.strip = true` under `[tool.scikit-build]`",
    "meson-python": "add `link_args: '{flag}'` to the target in meson.build",
    "maturin": "set `strip = true` under `[tool.maturin]`",
}
_CARGO_PROFILE = "under `[profile.release]` in Cargo.toml"


class Fix(NamedTuple):
    text: str
    caveat: str


def strip_fix(subject: Subject, recipes: Recipes) -> Fix:
    if not recipes.strip:  # only the link can do it
        how = f"Link with `{recipes.strip_flag}`{recipes.strip_note}."
        if subject.is_rust:
            how = f"Set `strip = true` {_CARGO_PROFILE}."
        return Fix(how, "Link once more with names, for crash reports and `--debug-file`.")
    run = f"Run `{recipes.strip}` on"
    order = " Stripping a file that patchelf has changed can break it." * subject.is_patched
    if subject.is_vendored:
        when = "the wheel is repaired" if subject.artifact.wheel else "it is bundled"
        return Fix(f"{run} the original library, before {when}.", _KEEP_NAMES + order)
    how = f"{run} a copy of what cargo built" if subject.is_rust else f"{run} it"
    if subject.is_patched:
        how += " before the wheel is repaired"
    back_end = back_end_of(subject.artifact)
    if subject.is_go:
        return Fix(f'{how}, or build with `-ldflags="-s -w"`.', _KEEP_NAMES + order)
    if back_end == "hatchling":
        return Fix(f"{how}, in the hatchling build hook that makes it.", _KEEP_NAMES + order)
    # With setuptools and Meson the setting is a flag for a C compiler, which cargo never sees.
    if back_end and (back_end == "maturin" or not subject.is_rust):
        setting = _STRIP_SETTINGS[back_end].format(flag=recipes.strip_flag)
        how += f", or for {back_end} {setting}"
    elif not subject.is_rust:
        how += f", or link with `{recipes.strip_flag}`"
    caveat = _KEEP_NAMES
    if recipes.map_flag:
        stripper = "Cargo's `strip = true`" if subject.is_rust else "A link that strips"
        flags = _link_flags(subject, recipes.map_flag)
        caveat += f" {stripper} leaves none: then write a map with `{flags}`."
    return Fix(f"{how}.", caveat + order)


def padding_fix(subject: Subject, recipes: Recipes, page_size: int) -> str:
    flag = recipes.alignment_flag(subject.binary.page_size or 0, page_size)
    if not flag:
        return recipes.other_padding
    if subject.is_vendored:
        return f"It is another project's library: bundle a build that was linked with `{flag}`."
    return linking_with(subject, flag) + "."


def folding_fix(subject: Subject, recipes: Recipes) -> Fix:
    folding = recipes.folding
    if folding.command:
        how = f"Run `{folding.command}` on it."
    elif not subject.is_rust:
        compiling = f"Compile with `{folding.compile}` and link" if folding.compile else "Link"
        how = f"{compiling} with `{folding.link}`."
    elif folding.by_compiler:
        how = f'Set `lto = "fat"` and `codegen-units = 1` {_CARGO_PROFILE}.'
    else:
        how = f"Link with `{_link_flags(subject, folding.link)}`."
    return Fix(how, folding.caveat)


def linking_with(subject: Subject, flag: str) -> str:
    """The start of a sentence that passes one flag to the system's linker."""
    if subject.is_go:
        return f"Build with `-ldflags=-extldflags={flag}`"
    return f"Link with `{_link_flags(subject, flag)}`"


def _link_flags(subject: Subject, flags: str) -> str:
    if not subject.is_rust:
        return flags
    arguments = " ".join(f"-Clink-arg={flag}" for flag in flags.split())
    return f'RUSTFLAGS="{arguments}"'
