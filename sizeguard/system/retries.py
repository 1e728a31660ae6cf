"""Which replies are worth another try, and how long to wait first."""

import math
import re
from collections.abc import Mapping
from email.utils import parsedate_to_datetime

TRIES = 4
_RATE_LIMIT_PAUSE = 60.0  # GitHub's least wait when a limit names no time
_RATE_LIMIT_MESSAGE = re.compile(r"rate.limit|abuse detection|submitted too quickly", re.I)


def is_rate_limit(status: int, headers: Mapping[str, str], message: str) -> bool:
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
