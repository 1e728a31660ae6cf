"""A package index on loopback, and an environment in which pip knows no other."""

import base64
import hashlib
import html
import json
import os
import sys
import threading
import zipfile
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

from packaging.tags import parse_tag, platform_tags

from support.paths import FIXTURE_BIN
from support.wheels import make_wheel

PYTHON = f"cp{sys.version_info.major}{sys.version_info.minor}"
HERE = f"{PYTHON}-{PYTHON}-{next(iter(platform_tags()))}"
WINDOWS = f"{PYTHON}-{PYTHON}-win_amd64"
JSON = "application/vnd.pypi.simple.v1+json"
TOKEN = "token-5f2c9e"  # in the path and query of every URL, as some indexes have it


def release(folder: Path, version: str, tags: str = HERE, padding: int = 0) -> Path:
    """A wheel of the project `demo`. Its download grows by `padding` bytes."""
    info = f"demo-{version}.dist-info"
    binary = "sample.dll" if "win" in tags else "libsample-stripped.so"
    listed = "".join(f"Tag: {tag}\n" for tag in sorted(map(str, parse_tag(tags))))
    members = {
        f"demo/{binary}": (FIXTURE_BIN / binary).read_bytes(),
        "demo/data.bin": bytes(padding),
        f"{info}/WHEEL": f"Wheel-Version: 1.0\n{listed}".encode(),
        f"{info}/METADATA": _metadata(version),
    }
    return make_wheel(folder / f"demo-{version}-{tags}.whl", members, zipfile.ZIP_STORED)


def package(folder: Path, name: str, *requires, tags="py3-none-any", size=0, files=(), python=""):
    """A wheel of `name`, as "six-1.0", with `size` bytes of data."""
    project, version = name.split("-")
    lines = ["Metadata-Version: 2.1", f"Name: {project}", f"Version: {version}"]
    lines += [f"Requires-Python: {python}"] * bool(python)
    lines += [f"Requires-Dist: {line}" for line in requires]
    members = {
        f"{project}/data.bin": bytes(size),
        **dict(files),
        f"{name}.dist-info/WHEEL": f"Wheel-Version: 1.0\nTag: {tags}\n".encode(),
        f"{name}.dist-info/METADATA": "\n".join([*lines, ""]).encode(),
        f"{name}.dist-info/RECORD": b"",
    }
    return make_wheel(folder / f"{name}-{tags}.whl", members, zipfile.ZIP_STORED)


def _metadata(version: str) -> bytes:
    return f"Metadata-Version: 2.1\nName: demo\nVersion: {version}\n".encode()


def isolated(cache: Path, **settings) -> dict[str, str]:
    """Variables that hide the machine's pip settings. `settings` are pip's, as `no_index=1`."""
    env = {name: "" for name in os.environ if name.startswith("PIP_")}  # pip skips empty ones
    env |= {"PIP_CONFIG_FILE": os.devnull, "NETRC": os.devnull, "no_proxy": "*"}
    env |= {"PIP_RETRIES": "0", "SIZEGUARD_CACHE_DIR": str(cache)}
    return env | {f"PIP_{name.upper()}": str(value) for name, value in settings.items()}


class Index(ThreadingHTTPServer):
    """Serves the files in `folder`, by the simple API."""

    def __init__(self, folder: Path):
        super().__init__(("127.0.0.1", 0), _Handler)
        self.folder = folder
        self.address = f"127.0.0.1:{self.server_port}"
        self.url = f"http://{self.address}/{TOKEN}/simple"
        self.requests: list[str] = []  # the last part of each path
        self.speaks_json = False
        self.hashes = True
        self.serves_metadata = False
        self.login: str | None = None  # "user:password"
        self.yanked: dict[str, str] = {}  # the reason, by version
        self.requires_python: dict[str, str] = {}  # by version
        self.statuses: dict[str, int] = {}  # by the last part of the path
        self.halfway = lambda: True  # called in each download; False cuts it there

    def __enter__(self):
        threading.Thread(target=self.serve_forever, args=[0.01], daemon=True).start()
        return self

    def __exit__(self, *_):
        self.shutdown()
        self.server_close()

    @property
    def downloads(self) -> list[str]:
        return [name for name in self.requests if name.endswith((".whl", ".tar.gz"))]

    def entries(self, project):
        for file in sorted(self.folder.iterdir()):
            name, version = file.name.removesuffix(".tar.gz").split("-")[:2]
            if name.replace("_", "-") != project and project != "demo":
                continue
            digest = hashlib.sha256(file.read_bytes()).hexdigest()
            yield {
                "filename": file.name,
                "url": f"/{TOKEN}/files/{file.name}"
                + f"?signature={TOKEN}" * (not self.serves_metadata),
                "hashes": {"sha256": digest} if self.hashes else {},
                "yanked": self.yanked.get(version, False),
                "requires-python": self.requires_python.get(version),
                "core-metadata": self.serves_metadata,
            }


def _anchor(entry) -> str:
    fragment = "".join(f"#{name}={digest}" for name, digest in entry["hashes"].items())
    attributes = "".join(
        f' data-{key}="{"true" if entry[key] is True else html.escape(entry[key])}"'
        for key in ("yanked", "requires-python", "core-metadata")
        if entry[key]
    )
    return f'<a href="{entry["url"]}{fragment}"{attributes}>{entry["filename"]}</a>'


class _Handler(BaseHTTPRequestHandler):
    def do_GET(self):
        index = self.server
        name = self.path.partition("?")[0].rstrip("/").rpartition("/")[2]
        index.requests.append(name)
        login = index.login and f"Basic {base64.b64encode(index.login.encode()).decode()}"
        entries = [] if "." in name else list(index.entries(name))
        is_project = name == "demo" or entries
        if login and self.headers["Authorization"] != login:
            self._send(401)
        elif name in index.statuses:
            self._send(index.statuses[name])
        elif is_project and index.speaks_json:
            page = {"meta": {"api-version": "1.0"}, "name": name, "files": entries}
            self._send(200, json.dumps(page).encode(), JSON)
        elif is_project:
            page = "<!DOCTYPE html>\n" + "\n".join(map(_anchor, entries))
            self._send(200, page.encode(), "text/html")
        elif name.endswith(".metadata"):
            self._send(200, _metadata(name.split("-")[1]))
        elif (index.folder / name).is_file():
            self._send(200, (index.folder / name).read_bytes(), halfway=index.halfway)
        else:
            self._send(404)

    def _send(self, status, body=b"", kind="application/octet-stream", halfway=lambda: True):
        self.send_response(status)
        self.send_header("Content-Type", kind)
        self.send_header("Content-Length", str(len(body)))
        self.end_headers()
        self.wfile.write(body[: len(body) // 2])
        if halfway():
            self.wfile.write(body[len(body) // 2 :])

    def log_message(self, *_):
        pass
