"""The composite action's own shell steps, run in order as a runner would."""

import re
import sys
from pathlib import Path

import yaml

from support import command
from support.forge import TOKEN
from support.paths import ROOT

ACTION_PATH = ROOT / ".github" / "actions" / "sizeguard"
ACTION = yaml.safe_load((ACTION_PATH / "action.yml").read_text())
STEPS = ACTION["runs"]["steps"]
BASH = ("bash", "--noprofile", "--norc", "-eo", "pipefail", "-c")


class Job:
    def __init__(self, folder):
        self.temp, self.workspace = folder / "runner temp", folder / "work space"
        self.temp.mkdir(parents=True)
        self.env = {
            "GITHUB_ACTIONS": "true",
            "GITHUB_ACTION_PATH": ACTION_PATH,
            "GITHUB_API_URL": "http://127.0.0.1:0",  # nothing can listen there
            "GITHUB_EVENT_NAME": "push",
            "GITHUB_REF": "refs/heads/main",
            "GITHUB_STEP_SUMMARY": self.temp / "summary",
            "GITHUB_WORKSPACE": self.workspace,
            "RUNNER_TEMP": self.temp,
        }
        self.context = {
            "github.token": TOKEN,
            "github.event.repository.default_branch": "main",
            "steps.install.outputs.program": str(Path(sys.executable).with_name("sizeguard")),
            "steps.install.outputs.folder": str(self.temp),
        }
        self.log = ""

    def play(self, steps=STEPS[1:], **inputs):
        """Return the exit status and the outputs. By default the tests' sizeguard is used."""
        for name, declared in ACTION["inputs"].items():
            default = self._expand(declared.get("default", ""))
            self.context[f"inputs.{name}"] = inputs.get(name, default)
        code = next(filter(None, map(self._step, steps)), 0)
        return code, {name: self._expand(out["value"]) for name, out in ACTION["outputs"].items()}

    def _step(self, step):
        output = self.temp / "output"
        output.write_text("")
        env = {name: self._expand(value) for name, value in step["env"].items()}
        env = self.env | env | {"GITHUB_OUTPUT": output}
        result = command.run(step["run"], program=BASH, cwd=self.workspace, env=env)
        self.log += result.out + result.err
        for line in output.read_text().splitlines():
            name, _, value = line.partition("=")
            self.context[f"steps.{step['id']}.outputs.{name}"] = value
        return result.code

    def _expand(self, text):
        def value(match):
            assert match[1] in self.context, f"{match[1]} is not set:\n{self.log}"
            return self.context[match[1]]

        return re.sub(r"\$\{\{ (\S+) \}\}", value, text)
