"""Defaults and waits, as plain values: nothing is sent and nothing sleeps."""

import json

import pytest

from sizeguard.ci.destination import find_destination
from sizeguard.errors import SizeguardError
from sizeguard.system.http import pause


@pytest.mark.parametrize(
    ("host", "url"), [("github", "https://api.github.com"), ("gitlab", "https://gitlab.com/api/v4")]
)
def test_the_public_service_is_the_default(host, url):
    destination = find_destination({"SIZEGUARD_TOKEN": "secret"}, host, repository="a/b", number=1)
    assert (destination.api_url, destination.token) == (url, "secret")
    assert "secret" not in repr(destination)


def test_one_services_token_is_not_used_for_the_other():
    environment = {"GITHUB_TOKEN": "secret", "CI_JOB_TOKEN": "secret"}
    assert find_destination(environment, "gitlab", repository="1", number=1).token is None


def test_the_jobs_number_is_not_used_for_another_repository():
    environment = {"GITHUB_REPOSITORY": "a/b", "GITHUB_REF": "refs/pull/3/merge"}
    with pytest.raises(SizeguardError, match="nothing to comment on"):
        find_destination(environment, "github", repository="a/c")


def test_a_workflow_run_is_held_to_its_head_commit(tmp_path):
    (tmp_path / "event").write_text(json.dumps({"workflow_run": {"head_sha": "c" * 40}}))
    environment = {"GITHUB_REPOSITORY": "a/b", "GITHUB_EVENT_PATH": str(tmp_path / "event")}
    assert find_destination(environment, "github", number=3).head_sha == "c" * 40


@pytest.mark.parametrize(
    ("headers", "rate_limited", "seconds"),
    [
        ({"retry-after": "7", "x-ratelimit-remaining": "0", "x-ratelimit-reset": "150"}, True, 7),
        ({"retry-after": "Thu, 01 Jan 1970 00:02:00 GMT"}, True, 20),
        ({"x-ratelimit-remaining": "0", "x-ratelimit-reset": "150"}, True, 51),
        ({"x-ratelimit-remaining": "9", "x-ratelimit-reset": "150"}, True, 120),
        ({"retry-after": "nan"}, False, 2),
    ],
)
def test_waits_follow_the_documented_order(headers, rate_limited, seconds):
    assert pause(headers, rate_limited=rate_limited, failures=2, now=100) == seconds
