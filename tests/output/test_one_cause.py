"""Every view of one pair of builds names the same leading cause, in the same words."""

import re

import pytest
from support.browser import opened
from support.command import run
from support.paths import FIXTURE_BIN
from support.real_wheels import download
from support.wheels import make_wheel

pytestmark = pytest.mark.slow


def published(project, old, new, platform):
    return lambda _: [download(f"{project}=={version}", platform) for version in (old, new)]


def built(folder):
    return [
        make_wheel(
            folder / f"pkg-{version}-py3-none-linux_x86_64.whl",
            {"pkg/libx.so": (FIXTURE_BIN / name).read_bytes(), "pkg/a.py": b"#" * 10 * version},
        )
        for version, name in ((1, "libdep.so"), (2, "libsample.so"))
    ]


def lone(folder):
    paths = [folder / side / "libx.so" for side in ("old", "new")]
    for path, name in zip(paths, ("libdep.so", "libsample.so"), strict=True):
        path.parent.mkdir()
        path.write_bytes((FIXTURE_BIN / name).read_bytes())
    return paths


def why(sentence):
    """All that follows the amount and its share, without markup."""
    words = sentence.replace("`", "").replace("\\", "")
    return re.search(r"(?:, mostly |, led by ).*", words)[0]


@pytest.mark.parametrize(
    ("pair", "cause"),
    [
        (built, "mostly the new m (+3.98 KiB installed) in libx.so."),
        (lone, "mostly the new m."),
        (published("onnx", "1.17.0", "1.18.0", "win_amd64"), "onnx/backend/test/"),
        (published("tiktoken", "0.7.0", "0.8.0", "win_amd64"), "_tiktoken.cp312-win_amd64.pyd"),
        (published("orjson", "3.10.12", "3.9.15", "macosx_10_15_universal2"), "darwin.so"),
    ],
    ids=["wheel", "library", "test data", "stripped rust", "fat"],
)
def test_the_diff_the_check_the_comment_and_both_pages_agree(tmp_path, pair, cause):
    def output(*arguments, code=0):
        result = run(*arguments, cwd=tmp_path, env={"COLUMNS": "1000"})
        assert result.code == code, result.err
        return next((line for line in result.out.splitlines() if " grew by " in line), "")

    old, new = pair(tmp_path)
    (tmp_path / "budgets.toml").write_text('[[budget]]\nname = "b"\nmax_growth.file_size = 1\n')
    said = {"diff": output("diff", old, new), "check": output("check", new, "--base", old, code=1)}
    output("check", new, "--base", old, "--format", "json", "-o", "result.json", code=1)
    said["comment"] = output("comment", "result.json", "--dry-run")
    output("diff", old, new, "--format", "html", "-o", "treemap.html")
    for number, file in enumerate((old, new), 1):
        when = ("--commit", str(number) * 40, "--date", f"2024-0{number}-01")
        output("history", "record", file, "--store", "store", *when)
    output("dashboard", "--store", "store", "-o", "dashboard.html")
    for name, sentence in (("treemap", "h1"), ("dashboard", "#lead")):
        with opened(tmp_path / f"{name}.html") as page:
            said[name] = page.locator(sentence).text_content()
    assert cause in said["diff"]
    assert {view: why(text) for view, text in said.items()} == dict.fromkeys(
        said, why(said["diff"])
    )
