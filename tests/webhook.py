"""A loopback server that keeps what is posted to it, and answers a GET as the model hub would."""

import contextlib
import json
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer


class Handler(BaseHTTPRequestHandler):
    def do_POST(self):
        self.server.posts.append(json.loads(self.rfile.read(int(self.headers["Content-Length"]))))
        self.send_response(500 if len(self.server.posts) <= self.server.refusals else 200)
        self.end_headers()

    def do_GET(self):
        self.send_response(200 if self.path == "/api/models/org/model/revision/main" else 404)
        self.end_headers()
        self.wfile.write(b'{"sha": "0123abc"}')

    def log_message(self, *arguments):
        pass


@contextlib.contextmanager
def webhook(refusals=0):
    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        server.posts, server.refusals = [], refusals
        server.address = f"127.0.0.1:{server.server_port}"
        server.url = f"json://{server.address}/planted-token"
        threading.Thread(target=server.serve_forever, args=[0.05], daemon=True).start()
        yield server
        server.shutdown()
