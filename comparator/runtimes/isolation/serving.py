"""The inside of a worker: it sets up a service, then answers requests until its parent goes."""

import math
import os
import resource
import sys
import time
from collections.abc import Callable
from typing import Any, NamedTuple, NoReturn, Protocol

from comparator.result import Verdict
from comparator.runtimes.failure import RunFailed
from comparator.runtimes.isolation.channel import Channel
from comparator.runtimes.isolation.printed import clear_printed, printed, with_stderr
from comparator.runtimes.isolation.shared_memory import no_wait
from generators.errors import InputError

NO_TELEMETRY = {"OPENVINO_TELEMETRY_OPTOUT": "1", "ORT_DISABLE_TELEMETRY": "1"}


class Service(Protocol):
    @property
    def description(self) -> Any:
        """What the parent may want to know before its first request."""

    def answer(self, request: Any) -> Any: ...


class Notice(NamedTuple):
    """A request that gets no answer."""

    request: Any


class Early(NamedTuple):
    """A request whose answer is not wanted yet. The service is given it with `wait`, which returns once it is."""

    request: Any
    wait: Callable[[], object] = no_wait


def serve(*descriptors: int) -> NoReturn:
    """Be a worker, on the socket and spool of the requests and then those of the replies."""
    try:
        for descriptor in descriptors:
            os.set_inheritable(descriptor, False)
        # Crashes are expected, and each would leave a core file.
        resource.setrlimit(resource.RLIMIT_CORE, (0, resource.getrlimit(resource.RLIMIT_CORE)[1]))
        os.environ.update(NO_TELEMETRY)
        _answer_all(Channel(*descriptors[:2]), Channel(*descriptors[2:]))
    except BaseException as error:
        print(f"{type(error).__name__}: {error}", file=sys.stderr, flush=True)
    finally:
        os._exit(1)


def _answer_all(requests: Channel, replies: Channel) -> None:
    setup, folder = requests.receive()
    service = _attempt(setup, folder)
    if isinstance(service, Exception):
        replies.send((service, 0))
        return
    replies.send((service.description, time.monotonic()))
    while True:
        clear_printed()
        _answer(service, requests, replies)


def _answer(service: Service, requests: Channel, replies: Channel) -> None:
    if isinstance(request := requests.receive(), Early):
        request = request._replace(wait=lambda: requests.wait(math.inf))
    if not isinstance(request, Notice):
        replies.send(_attempt(service.answer, request))
    elif request.request is not None:
        service.answer(request.request)


def _attempt(function: Callable[[Any], Any], argument: Any) -> Any:
    """The function's result, or the exception for the parent to raise."""
    try:
        return function(argument)
    except InputError as error:
        return InputError(str(error))
    except RunFailed as error:
        return error
    except NotImplementedError as error:
        return RunFailed(Verdict.UNSUPPORTED, reason_for(error))
    except MemoryError:
        return RunFailed(Verdict.UNSUPPORTED, "out of memory")
    except Exception as error:
        return RunFailed(Verdict.CRASH, with_stderr(f"raised {described(error)}", printed()))


def reason_for(refusal: Exception) -> str:
    return with_stderr(str(refusal), printed()) or "no reason given"


def described(error: BaseException) -> str:
    """An exception and the line that raised it."""
    import traceback

    place = traceback.extract_tb(error.__traceback__)[-1]
    return f"{type(error).__name__}: {error} ({os.path.basename(place.filename)}, line {place.lineno})"
