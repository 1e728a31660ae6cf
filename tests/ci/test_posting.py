"""The real command against the stand-in server."""

import json

import pytest
from support.command import run
from support.forge import ACCOUNT, BOT, HEAD, PULL, REPOSITORY, TOKEN, Forge
from support.wheels import make_wheel

MARKER = "<!-- sizeguard:default -->"
NOW = {"Retry-After": "0"}
both_hosts = pytest.mark.parametrize("forge", ["github", "gitlab"], indirect=True)


def save_result(folder, limit, copies=1):
    for index in range(copies):
        name = f"pkg{index}{'x' * 100 * (copies > 1)}-1.0-py3-none-any.whl"
        make_wheel(folder / name, {"pkg/data.txt": b"data"})
    budgets = f'[[budget]]\nname = "wheels"\nartifact = "*.whl"\nmax.file_size = "{limit}"\n'
    (folder / "budgets.toml").write_text(budgets)
    wheels = sorted(folder.glob("*.whl"))
    done = run("check", *wheels, "--base", folder, "--format", "json", "-o", "r.json", cwd=folder)
    assert done.code in (0, 1), done.err
    return folder / "r.json"


@pytest.fixture(scope="module")
def failing(tmp_path_factory):
    return save_result(tmp_path_factory.mktemp("failing"), "10 B")


@pytest.fixture(scope="module")
def unchanged(tmp_path_factory):
    return save_result(tmp_path_factory.mktemp("unchanged"), "1 MiB")


@pytest.fixture
def forge(request):
    with Forge(getattr(request, "param", "github")) as server:
        yield server


@pytest.fixture
def comment(forge, failing):
    def post(*args, result=failing, env=None, pr=PULL):
        number = ("--pr", pr) if pr else ()
        done = run("comment", result, *number, *args, env=forge.env | (env or {}))
        assert TOKEN not in done.out + done.err
        assert "Traceback" not in done.err
        return done

    return post


def event(folder, head_repository):
    sides = {"head": head_repository, "base": REPOSITORY}
    pull = {side: {"repo": name and {"full_name": name}} for side, name in sides.items()}
    (folder / "event.json").write_text(json.dumps({"pull_request": pull | {"number": PULL}}))
    return {"GITHUB_EVENT_PATH": folder / "event.json", "GITHUB_STEP_SUMMARY": folder / "step.md"}


@both_hosts
def test_a_comment_is_created_once_and_then_updated(forge, comment, unchanged):
    assert comment().code == 0
    assert forge.comments[0]["body"] == comment("--dry-run").out
    assert "up to date" in comment().out
    assert "updated" in comment(result=unchanged).out
    assert forge.writes == ["POST", "PATCH" if forge.github else "PUT"]
    assert forge.comments[0]["body"] == comment("--dry-run", result=unchanged).out


@pytest.mark.parametrize(
    ("forge", "identity", "link_header"),
    [("github", BOT, True), ("github", ACCOUNT, True), ("gitlab", ACCOUNT, False)],
    indirect=["forge"],
)
def test_each_key_updates_only_its_own_comment_on_page_two(forge, comment, identity, link_header):
    forge.identity, forge.link_header = identity, link_header
    forge.add(f"{MARKER}\npasted by a person")
    forge.add(f"> {MARKER}\n> quoted", identity)
    for _ in range(110):
        forge.add("Looks good")
    other = forge.add("<!-- sizeguard:default-2 -->\nold", identity)
    ours = forge.add(f"{MARKER}\nold", identity)
    for key, own in (("default", ours), ("default-2", other)):
        before = [dict(each) for each in forge.comments]
        assert comment("--key", key).code == 0
        assert [new for new, old in zip(forge.comments, before, strict=True) if new != old] == [own]


@pytest.mark.slow
def test_hundreds_of_failures_fit_the_limit(forge, comment, tmp_path):
    result = save_result(tmp_path, "10 B", copies=600)
    assert comment(result=result).code == 0
    assert 0 < len(forge.comments[0]["body"].encode()) < 65_536


def test_only_if_changed_stays_silent_but_clears_an_old_failure(forge, comment, unchanged):
    assert comment("--only-if-changed", result=unchanged).code == 0
    assert forge.writes == []
    comment("--only-if-changed")
    comment("--only-if-changed", result=unchanged)
    assert forge.writes == ["POST", "PATCH"]


def test_a_dry_run_needs_no_token_and_sends_nothing(forge, comment, tmp_path):
    done = comment("--dry-run", "--summary", tmp_path / "s.md", env={"GITHUB_TOKEN": ""}, pr=None)
    assert done.out.strip() == f"{MARKER}\n\n{(tmp_path / 's.md').read_text('utf-8')}".strip()
    assert (done.code, forge.requests) == (0, [])


@pytest.mark.parametrize(
    ("token", "head"), [(TOKEN, "fork/wireproto"), ("", "fork/wireproto"), ("", None)]
)
def test_a_fork_gets_a_warning_and_the_step_summary(forge, comment, tmp_path, token, head):
    forge.read_only = True
    done = comment(env=event(tmp_path, head) | {"GITHUB_TOKEN": token}, pr=None)
    assert (done.code, forge.comments) == (0, [])
    assert done.err.startswith("warning: no comment was posted")
    assert len(forge.writes) == bool(token)
    assert "pkg0" in (tmp_path / "step.md").read_text("utf-8")


OLD = "0d" * 20
PULL_EVENT = {"GITHUB_EVENT_NAME": "pull_request", "GITHUB_SHA": "ee" * 20}
PUSH = {"GITHUB_EVENT_NAME": "push", "GITHUB_SHA": OLD}
REQUEST = {"CI_MERGE_REQUEST_IID": PULL, "CI_COMMIT_SHA": OLD}
BRANCH = {"CI_DEFAULT_BRANCH": "main", "CI_COMMIT_SHA": OLD}


@pytest.mark.parametrize(
    ("forge", "env", "pull", "posts"),
    [
        ("github", PULL_EVENT, {"number": PULL, "head": {"sha": OLD}}, False),
        ("github", PULL_EVENT, {"number": PULL, "head": {"sha": HEAD}}, True),
        ("github", PULL_EVENT, {"number": PULL + 1, "head": {"sha": OLD}}, True),
        ("github", PUSH | {"GITHUB_REF": "refs/heads/topic"}, None, False),
        ("github", PUSH | {"GITHUB_REF": "refs/heads/main"}, None, True),
        ("gitlab", REQUEST, None, False),
        ("gitlab", REQUEST | {"CI_MERGE_REQUEST_SOURCE_BRANCH_SHA": HEAD}, None, True),
        ("gitlab", BRANCH | {"CI_COMMIT_BRANCH": "topic"}, None, False),
        ("gitlab", BRANCH | {"CI_COMMIT_BRANCH": "main"}, None, True),
    ],
    indirect=["forge"],
)
def test_only_the_run_of_the_head_posts(forge, comment, tmp_path, env, pull, posts):
    payload = tmp_path / "event.json"
    payload.write_text(json.dumps({"pull_request": pull, "repository": {"default_branch": "main"}}))
    forge.add(f"{MARKER}\nof the head", forge.identity)
    done = comment(env=env | {"GITHUB_EVENT_PATH": payload})
    assert (done.code, bool(forge.writes)) == (0, posts)
    assert ("is not the head" in done.err) != posts


def test_a_folder_gives_its_results_at_any_depth(comment, failing, unchanged, tmp_path):
    assert "holds no .json" in comment("--dry-run", result=tmp_path).err
    (tmp_path / "a.json").write_bytes(failing.read_bytes())
    (tmp_path / "size-macos").mkdir()
    (tmp_path / "size-macos" / "result.json").write_bytes(unchanged.read_bytes())
    (tmp_path / "size.xml").write_text("<testsuites/>")
    merged = comment(unchanged, "--dry-run")
    assert (merged.code, merged.out) == (0, comment("--dry-run", result=tmp_path).out)


def test_a_missing_token_is_an_error_outside_a_fork(comment, tmp_path):
    done = comment(env=event(tmp_path, REPOSITORY) | {"GITHUB_TOKEN": ""}, pr=None)
    assert done.code == 2
    assert "GITHUB_TOKEN" in done.err


@pytest.mark.parametrize(
    ("forge", "env"),
    [("github", {"GITHUB_REF": "refs/pull/7/merge"}), ("gitlab", {"CI_MERGE_REQUEST_IID": PULL})],
    indirect=["forge"],
)
def test_the_pull_request_comes_from_the_environment(forge, comment, env):
    outside = comment(pr=None)
    assert outside.code == 2
    assert "not a pull request" in outside.err
    assert comment(env=env, pr=None).code == 0
    assert len(forge.comments) == 1


@both_hosts
def test_options_name_the_destination_outside_ci(forge, comment):
    env = {"GITLAB_CI": "", "CI_PROJECT_ID": "", "GITHUB_REPOSITORY": ""}
    done = comment(
        "--host", forge.host, "--repo", REPOSITORY, "--api-url", f"{forge.url}/", env=env
    )
    assert (done.code, len(forge.comments)) == (0, 1)


@both_hosts
@pytest.mark.parametrize("pr", [PULL, None])
def test_head_sha_posts_only_for_the_current_head(forge, comment, pr):
    forge.heads = {number: f"{number:040}" for number in range(100, 220)} | forge.heads
    stale = comment("--head-sha", "b2" * 20, pr=pr)
    assert (stale.code, forge.writes) == (0, [])
    assert "is not the head" in stale.err
    assert comment("--head-sha", HEAD, pr=pr).code == 0
    assert forge.writes == ["POST"]


@pytest.mark.parametrize(
    ("status", "message", "headers"),
    [
        (429, "Too Many Requests", NOW),
        (403, "You have exceeded a secondary rate limit", NOW),
        (403, "", {"X-RateLimit-Remaining": "0", "X-RateLimit-Reset": "1"}),
        (502, "Bad Gateway", NOW),
        (None, "", None),
    ],
)
def test_a_passing_failure_is_tried_again(forge, comment, status, message, headers):
    forge.fail("POST", status, message, headers)
    done = comment()
    assert (done.code, forge.writes, len(forge.comments)) == (0, ["POST", "POST"], 1)


@both_hosts
@pytest.mark.parametrize(("status", "stall"), [(None, False), (None, True), (502, False)])
def test_a_lost_reply_makes_no_duplicate(forge, comment, status, stall):
    forge.fail("POST", status, headers=NOW, applied=True, stall=stall)
    done = comment("--timeout", 2) if stall else comment()
    assert (done.code, forge.writes, len(forge.comments)) == (0, ["POST"], 1)


@pytest.mark.parametrize(
    ("status", "message", "headers", "tries", "said"),
    [
        (503, f"down for {TOKEN}", NOW, 4, "gave up after 4 tries"),
        (429, "", {"Retry-After": "3600"}, 1, "3,600 s"),
        (403, "You have exceeded a secondary rate limit", None, 1, "waiting 60 s"),
        (401, "x" * 290 + TOKEN, None, 1, "expired"),
        (422, "Validation Failed", None, 1, "Validation Failed"),
    ],
)
def test_a_lasting_failure_is_an_error(forge, comment, status, message, headers, tries, said):
    forge.fail("POST", status, message, headers, times=9)
    done = comment("--max-wait", 30)
    assert (done.code, len(forge.writes)) == (2, tries)
    assert said in done.err
    assert TOKEN[:8] not in done.err


def test_a_redirect_within_the_origin_keeps_the_method(forge, comment):
    moved = f"{forge.url}/repos/{REPOSITORY}/issues/{PULL}/comments?moved"
    forge.fail("POST", 301, headers={"Location": moved})
    assert (comment().code, len(forge.comments)) == (0, 1)


def test_a_redirect_to_another_origin_is_not_followed(forge, comment):
    with Forge() as elsewhere:
        forge.fail("GET", 307, headers={"Location": f"{elsewhere.url}/user"})
        done = comment()
    assert (done.code, elsewhere.requests) == (2, [])
    assert "the token is only for" in done.err


def test_a_link_to_another_origin_is_not_followed(forge, comment):
    for _ in range(101):
        forge.add("Looks good")
    with Forge() as elsewhere:
        forge.origin = elsewhere.origin
        done = comment()
    assert (done.code, elsewhere.requests, forge.writes) == (2, [], [])


def test_a_proxy_never_sees_a_loopback_request(forge, comment):
    with Forge() as proxy:
        names = ("HTTP_PROXY", "http_proxy", "ALL_PROXY", "all_proxy")
        done = comment(env=dict.fromkeys(names, proxy.origin) | {"NO_PROXY": "", "no_proxy": ""})
    assert (done.code, proxy.requests, len(forge.comments)) == (0, [], 1)


@pytest.mark.parametrize(
    ("args", "env"),
    [
        (("--key", "a --> b"), {}),
        (("--head-sha", ""), {}),
        (("--repo", "example/.."), {}),
        ((), {"GITHUB_TOKEN": f"{TOKEN}\nmore"}),
    ],
)
def test_bad_settings_are_refused_before_any_request(forge, comment, args, env):
    assert (comment(*args, env=env).code, forge.requests) == (2, [])
