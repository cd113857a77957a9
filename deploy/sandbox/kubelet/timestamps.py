"""The times of a log's lines, for the options `timestamps`, `sinceTime` and `sinceSeconds`.

A container's output is kept as plain bytes, so a line's time is when it was first read.
"""

import re
import threading
import time
from datetime import datetime
from weakref import WeakKeyDictionary

from sandbox.kubelet.runtime import Run

SECOND = 10**9

_times: WeakKeyDictionary[Run, list[int]] = WeakKeyDictionary()
_lock = threading.Lock()


def _time_of(run: Run, line: int) -> int:
    """In nanoseconds. Lines are asked for in order, and no two have the same."""
    with _lock:
        times = _times.setdefault(run, [])
        if line == len(times):
            times.append(max(time.time_ns(), times[-1] + 1 if times else 0))
        return times[line]


def _prefix(nanoseconds: int) -> bytes:
    seconds, fraction = divmod(nanoseconds, SECOND)
    return f"{time.strftime('%Y-%m-%dT%H:%M:%S', time.gmtime(seconds))}.{fraction:09}Z ".encode()


def _since(query: dict[str, str]) -> int:
    if "sinceTime" in query:
        return int(datetime.fromisoformat(query["sinceTime"]).timestamp()) * SECOND
    if "sinceSeconds" in query:
        return time.time_ns() - int(query["sinceSeconds"]) * SECOND
    return 0


class LogReader:
    """Reads a run's output from its start, as the query of one request asks."""

    def __init__(self, run: Run, query: dict[str, str]) -> None:
        self._run = run
        self._stamps = query.get("timestamps") == "true"
        self._since = _since(query)
        self._offset = 0
        self._line = 0
        self._in_line = False

    def read(self) -> bytes:
        """What has been printed since the last call."""
        text = self._run.output(self._offset)
        self._offset += len(text)
        if not self._stamps and not self._since:
            return text
        return b"".join(map(self._take, re.findall(rb"[^\n]*\n|[^\n]+", text)))

    def _take(self, piece: bytes) -> bytes:
        written = _time_of(self._run, self._line)
        prefix = _prefix(written) if self._stamps and not self._in_line else b""
        self._in_line = not piece.endswith(b"\n")
        self._line += not self._in_line
        return prefix + piece if written >= self._since else b""
