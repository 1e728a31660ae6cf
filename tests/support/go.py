"""A Go program with a dependency, built with no network."""

import os
import subprocess
import tempfile
from pathlib import Path

FILES = {
    "go.mod": "module example.com/tool\ngo 1.19\nrequire example.org/yaml.v3 v1.2.3\n"
    "replace example.org/yaml.v3 => ./yaml\n",
    "yaml/go.mod": "module example.org/yaml.v3\ngo 1.19\n",
    "yaml/yaml.go": """package yaml
type Node struct { Name, Tag string; Line int }
//go:noinline
func (n *Node) Size() int { return len(n.Name) }
//go:noinline
func First[T any](items []T) T { return items[0] }
""",
    "inner/inner.go": "package inner\n//go:noinline\nfunc Twice(n int) int { return 2 * n }\n",
    "main.go": """package main
import ("example.com/tool/inner"; yaml "example.org/yaml.v3")
var seen = map[any]int{}
func main() {
    node := yaml.First([]yaml.Node{{Name: "a"}})
    seen[node] = inner.Twice(node.Size())
}
""",
}


def build(folder, target, name, *flags):
    """`target` is like `linux/amd64`."""
    for path, text in FILES.items():
        (folder / path).parent.mkdir(exist_ok=True)
        (folder / path).write_text(text)
    run(folder, "build", *flags, "-o", name, target=target)
    return folder / name


def run(folder, *arguments, target="/"):
    system, arch = target.split("/")
    env = os.environ | {"GOOS": system, "GOARCH": arch, "GOPROXY": "off", "GOFLAGS": ""}
    if "HOME" not in env:  # Go refuses to run without a cache directory
        env.setdefault("GOCACHE", str(Path(tempfile.gettempdir(), "go-cache")))
    return subprocess.check_output(["go", *arguments], cwd=folder, env=env, text=True)
