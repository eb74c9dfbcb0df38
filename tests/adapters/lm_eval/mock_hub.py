"""As much of the Hugging Face hub as its clients need to load a model or a dataset, on loopback."""

import hashlib
import json
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import parse_qs, unquote, urlsplit


class MockHub:
    """Holds one repository, under any name."""

    def __init__(self):
        self.commits = {}

    def push(self, files):
        self.main = hashlib.sha1(repr(files).encode()).hexdigest()
        self.commits[self.main] = files
        return self.main

    def __enter__(self):
        self._server = ThreadingHTTPServer(("127.0.0.1", 0), _Handler)
        self._server.hub = self
        self.url = f"http://127.0.0.1:{self._server.server_address[1]}"
        threading.Thread(target=self._server.serve_forever, args=(0.01,), daemon=True).start()
        return self

    def __exit__(self, *raised):
        self._server.shutdown()
        self._server.server_close()


def _entry(name, content):
    return {"type": "file", "path": name, "size": len(content), "oid": hashlib.sha1(content).hexdigest()}


class _Handler(BaseHTTPRequestHandler):
    def do_GET(self):
        hub, parts = self.server.hub, unquote(urlsplit(self.path).path).strip("/").split("/")
        verb = next((part for part in parts if part in ("revision", "resolve", "tree", "paths-info")), None)
        revision, *path = parts[parts.index(verb) + 1 :] if verb else ["main"]
        commit, name = hub.main if revision == "main" else revision, "/".join(path)
        if commit not in hub.commits:
            return self.reply(404, {}, {"X-Error-Code": "RevisionNotFound"})
        files, headers = hub.commits[commit], {"X-Repo-Commit": commit}
        if verb == "resolve" and name in files:
            return self.reply(200, files[name], headers | {"ETag": _entry(name, files[name])["oid"]})
        if name:
            return self.reply(404, {}, headers | {"X-Error-Code": "EntryNotFound"})
        if verb == "paths-info":
            asked = parse_qs(self.rfile.read(int(self.headers["Content-Length"])).decode())["paths"]
            return self.reply(200, [_entry(name, files[name]) for name in asked if name in files])
        if verb == "tree":
            return self.reply(200, [_entry(*file) for file in files.items()])
        siblings = [{"rfilename": name} for name in files]
        return self.reply(200, {"id": "/".join(parts[2:4]), "sha": commit, "siblings": siblings})

    do_HEAD = do_POST = do_GET

    def reply(self, status, body, headers=None):
        content = body if isinstance(body, bytes) else json.dumps(body).encode()
        self.send_response(status)
        for name, value in {"Content-Length": len(content), **(headers or {})}.items():
            self.send_header(name, str(value))
        self.end_headers()
        if self.command != "HEAD":
            self.wfile.write(content)

    def log_message(self, *arguments):
        pass
