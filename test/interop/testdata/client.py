"""Usage: client.py urllib|requests|httpx NAME...

POSTs each file NAME, prints the status, and writes the response to NAME.response.
"""
import os
import ssl
import sys
from pathlib import Path

HEADERS = {"X-Note": os.environ["NOTE"]}
CA = os.environ["CA"]


def with_urllib():
    from urllib.request import Request, urlopen

    def post(url, body):
        with urlopen(Request(url, body, HEADERS), context=ssl.create_default_context(cafile=CA)) as response:
            return response.status, response.read()

    return post


def with_requests():
    import requests

    session = requests.Session()

    def post(url, body):
        response = session.post(url, data=body, headers=HEADERS, verify=CA)
        return response.status_code, response.content

    return post


def with_httpx():
    import httpx

    two = os.environ["VERSION"] == "2"
    client = httpx.Client(http1=not two, http2=two, verify=CA, timeout=None)

    def post(url, body):
        response = client.post(url, content=body, headers=HEADERS)
        return response.status_code, response.content

    return post


library, *names = sys.argv[1:]
post = {"urllib": with_urllib, "requests": with_requests, "httpx": with_httpx}[library]()
for name in names:
    body = Path(name).read_bytes()
    if name == "streamed":
        body = iter(body.splitlines(keepends=True))
    status, echoed = post(os.environ["BASE"] + "/" + name + os.environ["QUERY"], body)
    Path(name + ".response").write_bytes(echoed)
    print(status)
