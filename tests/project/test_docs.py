"""The manual and `--help` explain everything that a user can type, and the examples run."""

import re
import shlex
import subprocess
import sys

import click
import pytest
from support.paths import FIXTURES, ROOT

import sizeguard as api
from sizeguard.cli import sizeguard as root_command
from sizeguard.system.limits import Limit

PAGES = {
    path: path.read_text("utf-8") for path in (ROOT / "README.md", *(ROOT / "docs").glob("*.md"))
}
MANUAL = "\n".join(PAGES.values())


def commands(command=root_command, words=()):
    yield words, command
    if isinstance(command, click.Group):
        context = click.Context(command)
        for name in command.list_commands(context):
            yield from commands(command.get_command(context, name), (*words, name))


COMMANDS = dict(commands())


def blocks(language, text):
    return re.findall(rf"```{language}\n(.*?)```", text, re.DOTALL)


@pytest.mark.parametrize("words", COMMANDS, ids=" ".join)
def test_every_command_is_in_the_manual_and_explains_its_options(words):
    command = COMMANDS[words]
    assert not words or f"`{words[0]}`" in PAGES[ROOT / "docs" / "commands.md"]
    assert "Example" in command.help
    options = [param for param in command.params if isinstance(param, click.Option)]
    assert [option.name for option in options if not option.help] == []


def test_every_option_that_the_manual_names_exists():
    known = {
        name for command in COMMANDS.values() for param in command.params for name in param.opts
    }
    named = set(re.findall(r"`(--[a-z-]+)", MANUAL)) - {"--help", "--wheel"}
    assert len(named) > 20
    assert named - known == set()


def test_every_public_name_and_limit_is_documented():
    assert [name for name in api.__all__ if f"`{name}" not in PAGES[ROOT / "docs" / "api.md"]] == []
    assert [limit.variable for limit in Limit if limit.variable not in MANUAL] == []


def test_every_example_uses_options_that_exist():
    examples = re.findall(
        r"(?m)^\s*(?:- )?(?:run: )?sizeguard (.*)", "\n".join(blocks(r"(?:sh|yaml)", MANUAL))
    )
    assert len(examples) > 20
    for example in examples:
        words = shlex.split(example.removesuffix("\\"), comments=True)
        command = COMMANDS.get(tuple(words[:2])) or COMMANDS[words[0],]
        known = {name for param in command.params for name in param.opts}
        assert {word for word in words if word.startswith("-")} <= known, example


def test_the_examples_on_our_fixtures_run(sizeguard, tmp_path):
    (tmp_path / "fixtures").symlink_to(FIXTURES)
    lines = "".join(blocks("sh", PAGES[ROOT / "docs" / "commands.md"])).splitlines()
    examples = [
        shlex.split(line, comments=True)[1:]
        for line in lines
        if re.match(r"sizeguard .*(fixtures|build)/", line)
    ]
    assert examples
    for arguments in examples:
        result = sizeguard(*arguments, cwd=tmp_path)
        assert result.code == 0, (arguments, result.err)


@pytest.mark.slow
def test_the_readme_quotes_what_its_commands_print(sizeguard, tmp_path):
    sessions = "".join(blocks("console", PAGES[ROOT / "README.md"])).split("$ sizeguard ")[1:]
    assert len(sessions) == 4
    machine = ["--platform", "manylinux2014_x86_64", "--python-version", "3.11"]
    for command, *quoted in map(str.splitlines, sessions):
        arguments = shlex.split(command) + machine * ("--platform" not in command)
        result = sizeguard(*arguments, cwd=tmp_path, env={"SIZEGUARD_CACHE_DIR": tmp_path / "c"})
        printed = result.out.replace(" " + " ".join(machine), "").splitlines()
        assert [line for line in quoted if line not in ("...", *printed)] == [], result


def test_the_python_example_runs():
    (example,) = blocks("python", PAGES[ROOT / "docs" / "api.md"])
    assert subprocess.check_output([sys.executable, "-c", example], cwd=ROOT).startswith(b"m ")


@pytest.mark.parametrize("page", PAGES, ids=lambda path: path.name)
def test_every_link_leads_somewhere(page):
    assert page.name == "README.md" or f"(docs/{page.name})" in PAGES[ROOT / "README.md"]
    for target, _, anchor in (
        link.partition("#") for link in re.findall(r"\]\((?!https:)([^)]+)\)", PAGES[page])
    ):
        path = (page.parent / target).resolve() if target else page
        assert path.exists(), target
        headings = re.findall(r"(?m)^#+ (.*)", PAGES.get(path, ""))
        assert not anchor or anchor in {
            re.sub(r"[^\w -]", "", h).lower().replace(" ", "-") for h in headings
        }


def test_the_help_of_shrink_names_only_its_own_options(sizeguard):
    own = {name for param in COMMANDS["shrink",].params for name in param.opts}
    said = sizeguard("shrink", "--help").out
    for refused in (["x.whl", "--platform", "win_amd64"], ["x.whl[gpu]"]):
        said += sizeguard("shrink", *refused, "-o", "out").err
    assert "choose wheels for pypi:NAME only" in said
    assert set(re.findall(r"--[a-z][a-z-]+", said)) - own == {"--help"}
