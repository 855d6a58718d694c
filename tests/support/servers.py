"""A loopback HTTP server that stands in for a job's source."""

import threading
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer


@contextmanager
def source(answer):
    """`answer(request, body)` gives (status, headers, body). Yields the server's URL."""

    class Request(BaseHTTPRequestHandler):
        def do_GET(self):
            status, headers, body = answer(
                self, self.rfile.read(int(self.headers["Content-Length"] or 0))
            )
            self.send_response(status)
            for name, value in ({"Content-Length": len(body)} | headers).items():
                self.send_header(name, value)
            self.end_headers()
            self.wfile.write(body)

        do_POST = do_GET

        def log_message(self, *_):
            pass

    with ThreadingHTTPServer(("127.0.0.1", 0), Request) as server:
        threading.Thread(target=server.serve_forever, args=[0.02], daemon=True).start()
        try:
            yield f"http://127.0.0.1:{server.server_port}"
        finally:
            server.shutdown()
