"""A JSON API at one origin, with retries. The token goes nowhere else, and appears in no error."""

import itertools
import math
import re
import time
from collections.abc import Callable, Iterator, Mapping
from email.utils import parsedate_to_datetime
from typing import NamedTuple, TypeVar

import httpx
import msgspec

from sizeguard import __version__
from sizeguard.errors import SizeguardError

T = TypeVar("T")

_MAX_REDIRECTS = 5
_MAX_PAGES = 200
_MAX_MESSAGE = 300
_LOOPBACK = ("localhost", "127.0.0.1", "::1")
_HINTS = {
    401: "the token is wrong or has expired",
    404: "check --repo, --pr and --api-url; a repository that the token may not read is also 404",
}
_TRIES = 4
_RATE_LIMIT_PAUSE = 60.0  # GitHub's least wait when a limit names no time
_RATE_LIMIT_MESSAGE = re.compile(r"rate.limit|abuse detection|submitted too quickly", re.I)


class ServiceError(SizeguardError):
    """The service could not be reached, or did not do what was asked."""

    status: int | None = None


class ForbiddenError(ServiceError):
    """The token lacks a permission. A rate limit is never this."""


class Patience(NamedTuple):
    timeout: float  # seconds of silence that end one request
    max_wait: float  # seconds between tries, over all requests
    on_wait: Callable[[str], None]


class Api:
    def __init__(self, url: str, token: str, headers: Mapping[str, str], patience: Patience):
        self._token = token
        self._patience = patience
        self._waited = 0.0
        self._base = _base_url(url)
        try:
            self._client = httpx.Client(
                headers={
                    "Authorization": f"Bearer {token}",
                    "User-Agent": f"sizeguard/{__version__}",
                    **headers,
                },
                timeout=patience.timeout,
                # Naming a transport turns proxy variables off: a proxy's loopback is not ours.
                transport=httpx.HTTPTransport() if self._base.host in _LOOPBACK else None,
            )
        except (OSError, ValueError, ImportError, httpx.InvalidURL) as error:
            # Not its text, which may quote a proxy's password.
            raise ServiceError(
                f"no connection can be set up ({type(error).__name__})",
                "check HTTPS_PROXY, ALL_PROXY and SSL_CERT_FILE",
            ) from None

    def close(self) -> None:
        self._client.close()

    def get(self, path: str, shape: type[T]) -> T:
        return self._decode(self._request("GET", self._url(path)), shape)

    def pages(self, path: str, shape: type[list[T]]) -> Iterator[T]:
        """Every item of a list. A page is fetched only when it is reached."""
        url = self._url(path).copy_set_param("per_page", 100)
        for _ in range(_MAX_PAGES):
            response = self._request("GET", url)
            yield from self._decode(response, shape)
            if link := response.links.get("next"):
                url = self._follow(response.url, link["url"])
            elif page := response.headers.get("x-next-page"):
                url = url.copy_set_param("page", page)
            else:
                return
        raise self._error(f"{url.path} has more than {_MAX_PAGES} pages")

    def write(
        self, method: str, path: str, body: str, took_effect: Callable[[], bool] | None = None
    ) -> None:
        """`took_effect` is asked before a write whose outcome is unknown is sent again."""
        self._request(method, self._url(path), {"body": body}, took_effect)

    def _url(self, path: str) -> httpx.URL:
        # Appended, since joining would drop the /api/v3 of an Enterprise server.
        return httpx.URL(str(self._base).rstrip("/") + path)

    def _request(
        self,
        method: str,
        url: httpx.URL,
        content: object = None,
        took_effect: Callable[[], bool] | None = None,
    ) -> httpx.Response:
        for failures in itertools.count(1):
            headers: Mapping[str, str] = {}
            limited = False
            try:
                response = self._send(method, url, content)
            except httpx.HTTPError as error:
                cause = f"no reply ({self._redact(str(error)) or type(error).__name__})"
            else:
                if response.is_success:
                    return response
                status, headers = response.status_code, response.headers
                message = _explanation(response)
                limited = _is_rate_limit(status, headers, message)
                cause = f"HTTP {status} ({self._redact(message)[:_MAX_MESSAGE]})"
                if limited:
                    cause = f"rate limit, {cause}"
                elif status < 500 and status != 408:
                    raise self._error(f"{method} {url}: {cause}", _HINTS.get(status), status)
            what = f"{method} {url}: {cause}"
            seconds = pause(headers, rate_limited=limited, failures=failures, now=time.time())
            gave_up = self._wait(what, seconds, failures)
            if took_effect and not limited and took_effect():
                return httpx.Response(204)  # the reply was lost, but the write went through
            if gave_up:
                break
        raise self._error(f"{what}; {gave_up}", "run the job again later")

    def _wait(self, what: str, seconds: float, failures: int) -> str | None:
        """Sleep until the next try, or say why there is none."""
        if failures >= _TRIES:
            return f"gave up after {failures} tries"
        if self._waited + seconds > self._patience.max_wait:
            return (
                f"gave up, since waiting {seconds:,.0f} s more would pass "
                f"--max-wait {self._patience.max_wait:g}"
            )
        self._patience.on_wait(self._redact(f"{what}; trying again in {seconds:.0f} s"))
        self._waited += seconds
        time.sleep(seconds)
        return None

    def _send(self, method: str, url: httpx.URL, content: object) -> httpx.Response:
        # Redirects are followed here: httpx would turn a POST into a GET, and leave the origin.
        for _ in range(_MAX_REDIRECTS + 1):
            response = self._client.request(method, url, json=content)
            if response.status_code not in (301, 302, 307, 308):
                return response
            url = self._follow(url, response.headers.get("location", ""))
        raise self._error(f"{method} {url}: too many redirects")

    def _follow(self, current: httpx.URL, reference: str) -> httpx.URL:
        try:
            url = current.join(reference)
        except (httpx.InvalidURL, ValueError):
            raise self._error(f"{current} points to something that is not a URL") from None
        if _origin(url) != _origin(self._base):
            raise self._error(
                f"{current} points to {_origin(url)}, and the token is only for "
                f"{_origin(self._base)}",
                "if the service has moved, pass its address as --api-url",
            )
        return url.copy_with(userinfo=b"")

    def _decode(self, response: httpx.Response, shape: type[T]) -> T:
        try:
            return msgspec.json.decode(response.content, type=shape)
        except (msgspec.DecodeError, UnicodeDecodeError, RecursionError) as error:
            raise self._error(
                f"{response.url} does not answer as the API does: {error}",
                "check --host and --api-url",
            ) from None

    def _error(self, text: str, hint: str | None = None, status: int | None = None) -> ServiceError:
        kind = ForbiddenError if status == 403 else ServiceError
        error = kind(self._redact(text), hint)
        error.status = status
        return error

    def _redact(self, text: str) -> str:
        return text.replace(self._token, "***")


def _base_url(text: str) -> httpx.URL:
    try:
        url = httpx.URL(text)
        plain = bool(url.host) and not (url.userinfo or url.query or url.fragment)
        if plain and url.scheme in ("http", "https") and (url.port or 0) < 65_536:
            return url
    except (httpx.InvalidURL, ValueError):
        pass
    # Not quoted, as it may hold a password.
    raise SizeguardError(
        "the API URL is not a plain http or https address",
        "write it like https://HOST/api/v3, without a password or query",
    )


def _origin(url: httpx.URL) -> str:
    return f"{url.scheme}://{url.netloc.decode()}"


def _explanation(response: httpx.Response) -> str:
    """The server's own explanation. A proxy's HTML page has none worth showing."""
    try:
        reply = response.json()
    except (ValueError, RecursionError):
        reply = None
    fields = ("message", "errors", "error", "error_description") if isinstance(reply, dict) else ()
    explanation = ": ".join(str(reply[name]) for name in fields if reply.get(name))
    return explanation or response.reason_phrase


def _is_rate_limit(status: int, headers: Mapping[str, str], message: str) -> bool:
    """GitHub answers 403 for permissions too, and a secondary limit may have only its message."""
    if status != 403:
        return status == 429
    return (
        "retry-after" in headers
        or headers.get("x-ratelimit-remaining") == "0"
        or bool(_RATE_LIMIT_MESSAGE.search(message))
    )


def pause(headers: Mapping[str, str], *, rate_limited: bool, failures: int, now: float) -> float:
    """Seconds to wait after this many failures in a row. Header names are in lower case."""
    # The server's clock, because the runner's may be off.
    now = _date(headers.get("date", "")) or now
    retry_after = headers.get("retry-after", "")
    if (seconds := _seconds(retry_after)) is not None:
        return seconds
    if (moment := _date(retry_after)) is not None:
        return max(moment - now, 0)
    reset = _seconds(headers.get("x-ratelimit-reset", ""))
    if rate_limited and headers.get("x-ratelimit-remaining") == "0" and reset is not None:
        return max(reset - now, 0) + 1
    return math.ldexp(_RATE_LIMIT_PAUSE if rate_limited else 1, failures - 1)


def _seconds(text: str) -> float | None:
    return float(text) if re.fullmatch(r"[0-9]+(\.[0-9]+)?", text) else None


def _date(text: str) -> float | None:
    try:
        return parsedate_to_datetime(text).timestamp()
    except (ValueError, OverflowError):
        return None
