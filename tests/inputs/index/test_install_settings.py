"""pip's settings for installing do not narrow what can be measured."""

import subprocess
import sys

import pytest
from support.index import isolated

SETTINGS = {
    "uploaded-prior-to": "2001-01-01T00:00:00Z",
    "only-final": ":all:",
    "pre": "1",
    "no-binary": "demo",
    "platform": "win32",
    "python-version": "2.7",
    "constraint": "missing.txt",
    "requirement": "missing.txt",
    "requirements-from-script": "missing.py",
    "group": "missing",
    "only-deps": "1",
    "require-hashes": "1",
    "python": "missing",
}


@pytest.fixture(scope="module")
def recent_pip(tmp_path_factory):
    folder = tmp_path_factory.mktemp("pip")
    install = [sys.executable, "-m", "pip", "install", "-q", f"--target={folder}", "pip>=26"]
    subprocess.run(install, check=True)
    return folder


@pytest.mark.slow
@pytest.mark.parametrize("place", ["variables", "global", "download"])
def test_the_newest_release_is_measured(place, recent_pip, sizeguard, index, work, cache):
    env = isolated(cache, index_url=index.url) | {"PYTHONPATH": recent_pip}
    if place == "variables":
        env |= {f"PIP_{key.upper().replace('-', '_')}": value for key, value in SETTINGS.items()}
    else:
        lines = [f"[{place}]", *(f"{key} = {value}" for key, value in SETTINGS.items())]
        (work / "pip.conf").write_text("\n".join(lines))
        # A file that is named does not hide the machine's own, so their sources are overridden.
        env |= {"PIP_CONFIG_FILE": work / "pip.conf", "PIP_EXTRA_INDEX_URL": index.url}
        env |= {"PIP_FIND_LINKS": work}
    result = sizeguard("report", "pypi:demo", "--format", "json", cwd=work, env=env)
    assert result.code == 0, result.err
    assert [item["wheel"]["version"] for item in result.json["artifacts"]] == ["2.0"]
