"""The library that a source path or an archive's file name stands for."""

import posixpath
import re

VENDOR_FOLDER = re.compile(
    r"(?i)third[-_]?party|3rdparty|vendor(ed)?|extern(al)?|_?deps|subprojects|buildtrees"
)
_RELEASE = re.compile(r"([A-Za-z][\w+-]*?)[-_]v?\d+\.\d.*")
# Folders with a version that hold a build or an interpreter, as `temp.linux-x86_64-3.9` does.
_NO_RELEASE = re.compile(r"(?i)c?python|pypy|(many|musl)?linux|macosx|cmake|cuda|conda")
_PLAIN_FOLDER = re.compile(r"src|sources?|libs?|include|build")
_CHECKOUT_SUFFIX = re.compile(r"[-_](?:src|source|build|main|master|prefix|v?\d+\.\d.*)$")
_RLIB = re.compile(r"lib(\w+?)(?:-[0-9a-f]{16})?\.rlib")


def library_of_source(path: str) -> str:
    """The innermost folder that is vendored or named like a release; "" if there is none."""
    folders = posixpath.normpath(path.replace("\\", "/")).split("/")[:-1]
    for above, folder in reversed(list(zip(["", *folders], folders, strict=False))):
        if VENDOR_FOLDER.fullmatch(above) and not _PLAIN_FOLDER.fullmatch(folder):
            return _CHECKOUT_SUFFIX.sub("", folder)
        if (release := _RELEASE.fullmatch(folder)) and not _NO_RELEASE.fullmatch(release[1]):
            return release[1]
    return ""


def library_of_archive(file_name: str) -> str:
    """A Rust archive is its crate. The hash in its name changes with every option."""
    return crate[1] if (crate := _RLIB.fullmatch(file_name)) else file_name
