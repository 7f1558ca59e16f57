"""Appends what comes to /signal to the file $BATCHES, and echoes all else."""
import os


def echo(method, target, note, body):
    if target.startswith("/signal"):
        with open(os.environ["BATCHES"], "ab") as batches:
            batches.write(body)
        return b""
    return f"{method} {target} {note}\n".encode() + body


def wsgi(environ, start_response):
    body = echo(environ["REQUEST_METHOD"], environ["RAW_URI"], environ.get("HTTP_X_NOTE"), environ["wsgi.input"].read())
    version = environ["SERVER_PROTOCOL"].removeprefix("HTTP/")
    start_response("200 OK", [("Content-Length", str(len(body))), ("X-Version", version)])
    return [body]


async def asgi(scope, receive, send):
    if scope["type"] != "http":
        return
    body, more = b"", True
    while more:
        event = await receive()
        body += event.get("body", b"")
        more = event.get("more_body")
    target = (scope["raw_path"] + b"?" + scope["query_string"]).decode()
    note = dict(scope["headers"]).get(b"x-note", b"").decode()
    await send({"type": "http.response.start", "status": 200, "headers": [(b"x-version", scope["http_version"].encode())]})
    await send({"type": "http.response.body", "body": echo(scope["method"], target, note, body)})
