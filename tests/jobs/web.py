"""A web server on loopback that lists its files, and can be made as unhelpful as real ones."""

import re
import threading
import zlib
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import quote, unquote


class _Handler(BaseHTTPRequestHandler):
    def do_GET(self):
        server, path = self.server, unquote(self.path)
        fault = server.faults.pop(0) if server.faults else None
        if fault == "503":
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
        headers = headers if server.has_lengths else {}
        if start >= len(data) > 0:
            return self._send(416, {"Content-Range": f"bytes */{len(data)}"}, b"")
        if server.has_ranges:
            headers["Content-Range"] = f"bytes {start}-{len(data) - 1}/{len(data)}"
        body = data[start : (start + len(data)) // 2] if fault == "cut" else data[start:]
        return self._send(206 if server.has_ranges else 200, headers, body)

    def _send(self, status, headers, body):
        self.send_response(status)
        for name, value in headers.items():
            self.send_header(name, value)
        self.end_headers()
        self.wfile.write(body)

    def log_message(self, *_):
        pass


class WebServer(ThreadingHTTPServer):
    def __init__(self):
        super().__init__(("127.0.0.1", 0), _Handler)
        self.url = f"http://127.0.0.1:{self.server_port}"
        self.files, self.faults = {}, []
        self.has_ranges = self.has_lengths = True
        threading.Thread(target=self.serve_forever, args=[0.02], daemon=True).start()

    def handle_error(self, *_):
        """A client that has read enough hangs up."""
