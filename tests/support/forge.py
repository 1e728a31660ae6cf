"""A stand-in for the GitHub and GitLab comment APIs, on loopback.

with Forge("github") as forge:
    run("comment", "result.json", "--pr", PULL, env=forge.env)
    assert len(forge.comments) == 1
"""

import json
import re
import threading
from dataclasses import dataclass, field
from http.server import BaseHTTPRequestHandler, HTTPServer
from urllib.parse import parse_qsl, urlencode, urlsplit

TOKEN = "stand-in-token-0123456789"
REPOSITORY = "example/wireproto"
PULL = 7
HEAD = "a1" * 20
BOT = {"id": 41898282, "login": "github-actions[bot]", "type": "Bot"}
ACCOUNT = {"id": 500, "login": "size-account", "type": "User"}
REVIEWER = {"id": 600, "login": "reviewer", "type": "User"}


@dataclass
class Reply:
    status: int | None  # None drops the connection
    content: object = None
    headers: dict = field(default_factory=dict)
    stall: bool = False  # nothing is sent, and the connection stays open until the client leaves


@dataclass
class Fault:
    method: str
    reply: Reply
    applied: bool  # the request takes effect before the reply goes wrong


class Forge:
    def __init__(self, host="github"):
        self.host = host
        self.github = host == "github"
        self.identity = BOT if self.github else ACCOUNT
        self.read_only = False
        self.link_header = True
        self.heads = {PULL: HEAD}  # the open pull requests
        self.comments = []
        self.requests = []  # (method, path)
        self.faults = []
        # One request at a time, so that they take effect in the order in which they were sent.
        self._server = HTTPServer(("127.0.0.1", 0), _Handler)
        self._server.forge = self
        self.origin = f"http://127.0.0.1:{self._server.server_port}"
        self.prefix = "/api/v3" if self.github else "/gitlab/api/v4"
        self.url = self.origin + self.prefix

    def __enter__(self):
        threading.Thread(target=self._server.serve_forever, args=(0.01,), daemon=True).start()
        return self

    def __exit__(self, *_):
        self._server.shutdown()
        self._server.server_close()

    @property
    def env(self):
        """What a CI job has, less the pull request; the developer's own tokens are blanked."""
        common = {"SIZEGUARD_TOKEN": "", "GH_TOKEN": "", "NO_PROXY": "*", "no_proxy": "*"}
        if self.github:
            return common | {
                "GITHUB_ACTIONS": "true",
                "GITHUB_API_URL": self.url,
                "GITHUB_REPOSITORY": REPOSITORY,
                "GITHUB_TOKEN": TOKEN,
            }
        return common | {
            "GITLAB_CI": "true",
            "CI_API_V4_URL": self.url,
            "CI_PROJECT_ID": "42",
            "GITLAB_TOKEN": TOKEN,
        }

    @property
    def writes(self):
        return [method for method, _ in self.requests if method != "GET"]

    def add(self, body, author=REVIEWER):
        comment = {"id": 1000 + len(self.comments), "body": body}
        comment |= {"user": author} if self.github else {"author": author, "system": False}
        self.comments.append(comment)
        return comment

    def fail(self, method, status, message="", headers=None, times=1, applied=False, stall=False):
        """Spoil the next requests with this method. A status of None drops the connection."""
        reply = Reply(status, {"message": message}, headers or {}, stall)
        self.faults += [Fault(method, reply, applied)] * times

    def answer(self, method, target, headers, content):
        self.requests.append((method, target))
        fault = next((fault for fault in self.faults if fault.method == method), None)
        if fault is None:
            return self._route(method, target, headers, content)
        self.faults.remove(fault)
        if fault.applied:
            self._route(method, target, headers, content)
        return fault.reply

    def _route(self, method, target, headers, content):
        url = urlsplit(target)
        if self.github and not headers["User-Agent"]:
            return Reply(403, {"message": "A User-Agent is required"})
        if self.github and headers["X-GitHub-Api-Version"] not in (None, "2022-11-28"):
            return Reply(400, {"message": "Unknown API version"})
        if headers["Authorization"] != f"Bearer {TOKEN}":
            return Reply(401, {"message": "Bad credentials"})
        if self.github:
            root = f"{self.prefix}/repos/{REPOSITORY}"
            pulls, thread = f"{root}/pulls", f"{root}/issues/{PULL}/comments"
            update, one = "PATCH", f"{root}/issues/comments"
        else:
            pulls = f"{self.prefix}/projects/(?:42|example%2Fwireproto)/merge_requests"
            thread = one = f"{pulls}/{PULL}/notes"
            update = "PUT"

        def route(verb, pattern):
            return re.fullmatch(pattern, url.path) if method == verb else None

        if route("GET", f"{self.prefix}/user"):
            return self._forbidden() if self.identity is BOT else Reply(200, self.identity)
        if route("GET", pulls):
            return self._page(url, [self._pull(number) for number in self.heads])
        if (found := route("GET", pulls + r"/(\d+)")) and int(found[1]) in self.heads:
            return Reply(200, self._pull(int(found[1])))
        if route("GET", thread):
            oldest_first = self.github or "sort=asc" in url.query
            return self._page(url, self.comments[:: 1 if oldest_first else -1])
        if route("POST", thread):
            body = json.loads(content)["body"]
            return self._refusal(body) or Reply(201, self.add(body, self.identity))
        if found := route(update, one + r"/(\d+)"):
            body = json.loads(content)["body"]
            for comment in self.comments:
                if comment["id"] == int(found[1]):
                    # A token that may write can edit anyone's comment.
                    if refusal := self._refusal(body):
                        return refusal
                    comment["body"] = body
                    return Reply(200, comment)
        return Reply(404, {"message": "Not Found"})

    def _pull(self, number):
        if self.github:
            return {"number": number, "head": {"sha": self.heads[number]}}
        return {"id": 9000 + number, "iid": number, "sha": self.heads[number]}

    def _forbidden(self):
        message = "Resource not accessible by integration" if self.github else "403 Forbidden"
        return Reply(403, {"message": message}, {"X-RateLimit-Remaining": "990"})

    def _refusal(self, body):
        if self.read_only:
            return self._forbidden()
        if self.github and len(body.encode()) > 65_536:
            errors = [{"code": "custom", "field": "body", "message": "body is too long"}]
            return Reply(422, {"message": "Validation Failed", "errors": errors})
        if len(body.encode()) > 1_000_000:
            return Reply(400, {"message": {"note": ["is too long"]}})
        return None

    def _page(self, url, items):
        query = dict(parse_qsl(url.query))
        size = min(int(query.get("per_page", 30 if self.github else 20)), 100)
        page = int(query.get("page", 1))
        headers = {}
        if page * size < len(items):
            following = f"{self.origin}{url.path}?{urlencode(query | {'page': page + 1})}"
            if self.link_header:
                headers["Link"] = f'<{following}>; rel="next"'
            if not self.github:
                headers["X-Next-Page"] = page + 1
        return Reply(200, items[(page - 1) * size : page * size], headers)


class _Handler(BaseHTTPRequestHandler):
    def serve(self):
        content = self.rfile.read(int(self.headers["Content-Length"] or 0))
        reply = self.server.forge.answer(self.command, self.path, self.headers, content)
        if reply.stall:
            self.rfile.read()
        if reply.stall or reply.status is None:
            return
        encoded = json.dumps(reply.content).encode()
        self.send_response(reply.status)
        for name, value in (reply.headers | {"Content-Length": len(encoded)}).items():
            self.send_header(name, str(value))
        self.end_headers()
        self.wfile.write(encoded)

    do_GET = do_POST = do_PATCH = do_PUT = serve

    def log_message(self, *_):
        pass
