"""One request and its retries, with no input or output of its own.

A call is a generator. It yields requests and pauses, and a client carries them out, blocking or
awaiting. So each call is written once for both.
"""

import itertools
import random
import time
from collections.abc import Generator
from email.utils import mktime_tz, parsedate_tz
from typing import Any

import httpx

from deepcf_client.errors import APIError, NoAnswerError

type Step = httpx.Request | float  # or the seconds to pause
type Outcome = httpx.Response | httpx.RequestError
type Steps[Result] = Generator[Step, Any, Result]

FIRST_PAUSE, LONGEST_PAUSE, LONGEST_WAIT = 0.25, 8.0, 60.0
NEVER_SENT = (httpx.ConnectError, httpx.ConnectTimeout, httpx.PoolTimeout)
MAYBE_SENT = (httpx.TimeoutException, httpx.NetworkError, httpx.RemoteProtocolError)
TURNED_AWAY, MAYBE_DONE = {429}, {502, 503, 504}


def exchange(request: httpx.Request, retries: int, *, repeatable: bool) -> Steps[httpx.Response]:
    """A request that is not `repeatable` goes again only if it cannot have had any effect."""
    for attempt in itertools.count():
        outcome: Outcome = yield request
        if isinstance(outcome, httpx.Response) and outcome.is_success:
            return outcome
        pause = _pause(outcome, attempt)
        if attempt >= retries or pause > LONGEST_WAIT or not _worth_retrying(outcome, repeatable):
            break
        yield pause
    if isinstance(outcome, httpx.Response):
        raise APIError.of(outcome)
    cause = str(outcome) or type(outcome).__name__
    raise NoAnswerError(f"No answer from {request.url.netloc.decode()}: {cause}") from outcome


def _worth_retrying(outcome: Outcome, repeatable: bool) -> bool:
    if isinstance(outcome, httpx.Response):
        status = outcome.status_code
        return status in TURNED_AWAY or (repeatable and status in MAYBE_DONE)
    return isinstance(outcome, NEVER_SENT) or (repeatable and isinstance(outcome, MAYBE_SENT))


def _pause(outcome: Outcome, attempt: int) -> float:
    """It varies, so that clients that failed together do not all come back together."""
    own = min(FIRST_PAUSE * 2.0 ** min(attempt, 16), LONGEST_PAUSE) * random.uniform(0.5, 1)
    asked = outcome.headers.get("Retry-After", "") if isinstance(outcome, httpx.Response) else ""
    if asked.isdecimal():
        return max(own, float(asked))
    date = parsedate_tz(asked)
    return max(own, mktime_tz(date) - time.time()) if date else own
