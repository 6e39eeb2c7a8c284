"""A web server on loopback that lists its files, and can be made as unhelpful as real ones."""

import re
import threading
import time
import zlib
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import quote, unquote


class _Handler(BaseHTTPRequestHandler):
    def do_GET(self):
        server, path = self.server, unquote(self.path)
        fault = server.faults.pop(0) if server.faults else None
        server.requests.append((path, self.headers["User-Agent"]))
        if fault == "503" or time.monotonic() < server.busy_until:
            return self.send_error(503)
        if path.endswith("/"):
            below = {
                re.match("[^/]*/?", n[len(path) :])[0] for n in server.files if n.startswith(path)
            }
            links = "".join(f'<a href="{quote(name)}">x</a>' for name in ["../", *below])
            return self._send(200, {"Content-Type": "text/html"}, links.encode())
        if (data := server.files.get(path)) is None:
            if any(name.startswith(f"{path}/") for name in server.files):
                return self._send(301, {"Location": f"{self.path}/"}, b"")
            return self.send_error(404)
        start = (
            int(re.search(r"\d+", self.headers.get("Range", "0"))[0]) if server.has_ranges else 0
        )
        headers = {"ETag": str(zlib.crc32(data)), "Content-Length": len(data) - start}
        if not server.has_lengths:
            return self._stream(data, is_cut=fault == "cut")
        if start >= len(data) > 0:
            return self._send(416, {"Content-Range": f"bytes */{len(data)}"}, b"")
        if server.has_ranges:
            headers["Content-Range"] = f"bytes {start}-{len(data) - 1}/{len(data)}"
        body = data[start : (start + len(data)) // 2] if fault == "cut" else data[start:]
        return self._send(206 if server.has_ranges else 200, headers, body)

    def _stream(self, data, is_cut):
        self.protocol_version = "HTTP/1.1"
        chunks = b"%x\r\n%b\r\n0\r\n\r\n" % (len(data), data)
        headers = {"Transfer-Encoding": "chunked", "Connection": "close"}
        self._send(200, headers, chunks[: len(chunks) // 2] if is_cut else chunks)

    def _send(self, status, headers, body):
        self.send_response(status)
        for name, value in headers.items():
            self.send_header(name, value)
        self.end_headers()
        self.wfile.write(body)

    def log_message(self, *_):
        pass


class WebServer(ThreadingHTTPServer):
    def __init__(self, port=0):
        super().__init__(("127.0.0.1", port), _Handler)
        self.url = f"http://127.0.0.1:{self.server_port}"
        self.files, self.faults = {}, []
        self.requests = []  # each one's path and User-Agent
        self.busy_until = 0
        self.has_ranges = self.has_lengths = True
        threading.Thread(target=self.serve_forever, args=[0.02], daemon=True).start()

    def handle_error(self, *_):
        """A client that has read enough hangs up."""
