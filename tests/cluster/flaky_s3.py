"""A proxy in front of the S3 server that answers 503, drops connections and cuts replies short."""

import contextlib
import http.client
import itertools
import re
import threading
import time
from collections import Counter
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

_SLOW_DOWN = (
    b"<Error><Code>SlowDown</Code><Message>Please reduce your request rate.</Message></Error>"
)


class _Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"

    def _relay(self):
        body = self.rfile.read(int(self.headers.get("Content-Length", 0)))
        self.server.user_agents.add(self.headers["User-Agent"])
        if self.server.is_down(f"{self.command} {self.path}"):
            self.close_connection = True
            if next(self.server.failures) % 3:
                self._reply(503, {"Connection": "close", "Content-Length": 0}, b"")
            return None
        if self.command == "PUT":
            self.server.put_conditions.append(self.headers.get("If-None-Match"))
            if self.server.refusals:
                status, code = self.server.refusals.pop()
                error = f"<Error><Code>{code}</Code><Message>No.</Message></Error>".encode()
                return self._reply(status, {"Content-Length": len(error)}, error)
        fault = self.server.next_fault()
        if fault == "503":
            return self._reply(503, {"Content-Length": len(_SLOW_DOWN)}, _SLOW_DOWN)
        with contextlib.closing(http.client.HTTPConnection(self.server.upstream)) as upstream:
            headers = {name: value for name, value in self.headers.items() if name != "Expect"}
            upstream.request(self.command, self.path, body, headers)
            reply = upstream.getresponse()
            data = reply.read()
        self.close_connection = True
        if fault != "dropped":  # after the server has acted, which is the harder case
            self._reply(reply.status, reply.headers, data[: len(data) // 2] if fault else data)
        return None

    def _reply(self, status, headers, data):
        self.send_response_only(status)
        for name, value in headers.items():
            self.send_header(name, value)
        self.end_headers()
        self.wfile.write(b"" if self.command == "HEAD" else data)

    do_GET = do_PUT = do_POST = do_HEAD = do_DELETE = _relay


class FlakyS3(ThreadingHTTPServer):
    request_queue_size = 128

    def __init__(self, upstream_url, every):
        super().__init__(("127.0.0.1", 0), _Handler)
        self.upstream = upstream_url.removeprefix("http://")
        self.url = f"http://127.0.0.1:{self.server_port}"
        self.every = every  # one request in so many meets a fault
        self.faults = Counter()
        self._requests = itertools.count(1)
        self.refusals = []  # statuses and codes for the next writes
        self.put_conditions = []
        self.user_agents = set()
        self.failures = itertools.count()
        self.outage_seconds = 0
        self.outages = {}  # when each began, or None until a request matches its pattern
        threading.Thread(target=self.serve_forever, daemon=True).start()

    def is_down(self, request):
        """Tell whether a request, such as `GET /bucket/key`, meets an outage of its kind."""
        for pattern in self.outages:
            if re.search(pattern, request):
                if self.outages[pattern] is None:
                    self.outages[pattern] = time.monotonic()
                return time.monotonic() < self.outages[pattern] + self.outage_seconds
        return False

    def next_fault(self):
        turn, rest = divmod(next(self._requests), self.every)
        fault = None if rest else ("503", "dropped", "cut")[turn % 3]
        self.faults[fault] += 1
        return fault
