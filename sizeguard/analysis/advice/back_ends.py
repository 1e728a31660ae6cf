"""Which build back end made a wheel."""

from typing import Literal

from sizeguard.snapshot.model import Artifact

BackEnd = Literal["setuptools", "scikit-build-core", "meson-python", "maturin", "hatchling"]

_BY_GENERATOR: dict[str, BackEnd] = {
    "setuptools": "setuptools",
    "bdist_wheel": "setuptools",
    "scikit-build-core": "scikit-build-core",
    "meson": "meson-python",
    "maturin": "maturin",
    "hatchling": "hatchling",
}


def back_end_of(artifact: Artifact) -> BackEnd | None:
    """None unless it is a wheel whose metadata names one of these."""
    generator = artifact.wheel.generator if artifact.wheel else None
    return _BY_GENERATOR.get(generator or "")
