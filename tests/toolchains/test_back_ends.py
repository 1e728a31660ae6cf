"""Fixes are for the build back end that a wheel names."""

import pytest
from support.wheels import make_wheel

from sizeguard import measure
from sizeguard.toolchains.back_ends import back_end_of


@pytest.mark.parametrize("name", ["p-1-py3-none-any.whl", "renamed.zip"])
@pytest.mark.parametrize(
    ("line", "expected"),
    [
        (b"Generator: bdist_wheel (0.43.0)", "setuptools"),
        (b"Generator: meson", "meson-python"),
        (b"Generator: flit 3.9", None),
        (b"Generator: \xff\x1b[2J", None),
        (b"", None),
    ],
)
def test_the_back_end_is_read_from_the_metadata(tmp_path, name, line, expected):
    members = {"p-1.dist-info/WHEEL": b"Wheel-Version: 1.0\r\n" + line + b"\r\n"}
    (artifact,) = measure(make_wheel(tmp_path / name, members)).artifacts
    assert back_end_of(artifact).name == expected
