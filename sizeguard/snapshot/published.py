"""What an index says of a release's files."""

from msgspec import Struct


class PublishedFile(Struct, frozen=True):
    name: str
    version: str
    yanked: bool
    origin: str  # a digest of where it is, to tell it from a namesake on another index

    @property
    def is_wheel(self) -> bool:
        return self.name.endswith(".whl")
