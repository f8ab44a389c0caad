"""A WebHDFS server over a dictionary, which fails when it is told to."""

import collections
import json
import threading
import unicodedata
import urllib.parse
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer


class Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"  # It keeps connections, as HttpFS does.
    disable_nagle_algorithm = True

    def log_message(self, *_):
        pass

    def answer(self, status, body=None, location=None):
        data = b"" if body is None else json.dumps(body).encode()
        self.send_response(status)
        if location:
            self.send_header("Location", location)
        self.send_header("Content-Length", str(len(data)))
        self.end_headers()
        self.wfile.write(data)

    def refuse(self, status, exception):
        self.answer(status, {"RemoteException": {"exception": exception, "message": "as told"}})

    def serve(self):
        url, server = urllib.parse.urlsplit(self.path), self.server
        query = dict(urllib.parse.parse_qsl(url.query))
        path = urllib.parse.unquote(url.path.removeprefix("/webhdfs/v1"))
        body = self.rfile.read(int(self.headers.get("Content-Length", 0)))
        operation = query["op"]
        if "data" in query and server.stalls_create == query.get("overwrite", ""):
            server.stalls_create = None
            server.go_on.wait(30)
        with server.lock:
            server.queries.append(query)
            if server.is_standby:
                self.refuse(403, server.is_standby)
            elif operation in ("CREATE", "APPEND") and "data" not in query:
                # As a NameNode does.
                named = urllib.parse.quote(unicodedata.normalize("NFC", path))
                to = f"http://{server.address}/webhdfs/v1{named}?{url.query}&data=true"
                self.answer(307, location=to)
            elif server.forbidden and path.startswith(server.forbidden):
                self.refuse(403, "AccessControlException")
            elif operation != "CREATE" and path not in server.files:
                self.refuse(404, "FileNotFoundException")
            elif server.faults[operation] > 0 and (body or operation != "CREATE"):
                self.fail(operation, path, body)
            else:
                self.carry_out(operation, path, query, body)

    def fail(self, operation, path, body):
        self.server.faults[operation] -= 1
        self.server.files[path] += body[: len(body) // 2]
        if self.server.hangs_up:
            self.close_connection = True
        else:
            self.refuse(403, "IOException")

    def carry_out(self, operation, path, query, body):
        files, reply = self.server.files, {"boolean": True}
        if operation == "CREATE" and path in files and query["overwrite"] == "false":
            return self.refuse(403, "FileAlreadyExistsException")
        if operation in ("CREATE", "APPEND"):
            files[path] = (files[path] if operation == "APPEND" else b"") + body
        elif operation == "GETFILESTATUS":
            reply = {"FileStatus": {"length": len(files[path])}}
        elif operation == "TRUNCATE":
            files[path] = files[path][: int(query["newlength"])]
        elif operation == "DELETE":
            del files[path]
        elif query["destination"] in files:
            reply = {"boolean": False}
        else:
            files[query["destination"]] = files.pop(path)
        return self.answer(200, reply)

    do_GET = do_PUT = do_POST = do_DELETE = serve


class WebHdfs(ThreadingHTTPServer):
    """`faults` counts the calls of each operation that are to fail. A write keeps half its bytes."""

    request_queue_size = 64

    def __init__(self):
        super().__init__(("127.0.0.1", 0), Handler)
        self.address = f"127.0.0.1:{self.server_port}"
        self.files, self.queries, self.lock = {}, [], threading.Lock()
        self.faults, self.is_standby, self.forbidden = collections.Counter(), False, None
        self.hangs_up = False  # In place of an answer to a call that fails.
        self.stalls_create = None  # The `overwrite` of a CREATE that is to wait for `go_on`.
        self.go_on = threading.Event()
        threading.Thread(target=self.serve_forever, args=(0.02,), daemon=True).start()

    def __exit__(self, *_):
        self.shutdown()
        self.server_close()

    def handle_error(self, *_):
        """An agent that is killed hangs up."""

    def snapshot(self):
        with self.lock:
            return dict(self.files)
