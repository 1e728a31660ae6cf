"""Every error that a user can cause, and mend."""

INTERRUPTED = "the download or copy was probably interrupted"


class SizeguardError(Exception):
    """The root error. `message` names the file and the cause; `hint` is the way out."""

    def __init__(self, message: str, hint: str | None = None) -> None:
        super().__init__(message, hint)
        self.message = message
        self.hint = hint

    def __str__(self) -> str:
        return self.message


class InputError(SizeguardError):
    """An artifact, snapshot or other input could not be read."""


class UnresolvableError(InputError):
    """A wheel's requirements cannot be met. Unlike a failed download, that lasts."""


class BudgetError(SizeguardError):
    """The budget file is missing or wrong. `line` is the line at fault, if there is one."""

    def __init__(self, message: str, hint: str | None = None, line: int | None = None) -> None:
        super().__init__(message, hint)
        self.line = line


class ContentError(SizeguardError):
    """Bad bytes, found by code that does not know the file's name.

    The message is the rest of a sentence that starts with that name: "is cut short: ...".
    """

    def about(self, name: str) -> InputError:
        return InputError(f"{name} {self.message}", self.hint)


class NewerSchemaError(ContentError):
    """A document is not damaged, but only a later version can read it."""


def cut_short(what: str, end: int, size: int) -> ContentError:
    return ContentError(
        f"is cut short: {what} ends at byte {end:,}, but the file has {size:,}",
        INTERRUPTED,
    )


def damaged(cause: str) -> ContentError:
    return ContentError(f"is damaged: {cause}", "build or download it again")


def cannot_start(what: str, error: OSError) -> SizeguardError:
    return SizeguardError(
        f"{what} cannot be started: {error.strerror or error}",
        "the system is short of processes, open files or memory: raise its limit "
        "(`ulimit -u`, `ulimit -n`, or the container's), or run less at once",
    )
