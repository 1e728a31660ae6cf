"""Public wheels against the figures that GNU binutils and LLVM give for them."""

import pytest
from support.command import measure
from support.real_wheels import PINNED, download

pytestmark = pytest.mark.slow

ARTIFACT_METRICS = ("file_size", "installed_size", "file_count")
BINARY_METRICS = ("file_size", "allocated_size", "text_size", "exports")


def figures(binary):
    return {
        "path": binary["path"],
        "arch": binary["arch"],
        "format": binary["format"],
        "dependencies": sorted(binary["dependencies"]),
        **{name: binary["metrics"][name] for name in BINARY_METRICS},
    }


# One test a wheel, so that each is measured once however the tests are shared among workers.
@pytest.mark.parametrize("wheel", PINNED, ids=lambda w: f"{w['requirement']}-{w['platform']}")
def test_every_figure_is_matched_and_every_byte_classed_with_no_program_on_path(wheel):
    (artifact,) = measure(download(wheel["requirement"], wheel["platform"]), env={"PATH": ""})

    assert artifact["name"] == wheel["name"]
    for name in ARTIFACT_METRICS:
        assert artifact["metrics"][name] == wheel[name], name
    assert len(artifact["binaries"]) == wheel["binary_count"]

    for expected in wheel["binaries"]:
        (actual,) = (
            figures(binary)
            for binary in artifact["binaries"]
            if binary["path"] == expected["path"]
            and binary["arch"] == expected.get("arch", binary["arch"])
        )
        assert {key: actual[key] for key in expected} == expected

    for binary in artifact["binaries"]:
        path, size = binary["path"], binary["metrics"]["file_size"]
        assert sum(binary["classes"].values()) == size, path
        assert sum(group["size"] for group in binary["groups"]) == size, path
        if size > 1 << 20:
            assert binary["classes"]["other"] < 0.02 * size, path
