"""`label` and `review` as processes, and the requests that their page makes."""

import json
import subprocess
import sys
import time
from contextlib import contextmanager
from http.client import HTTPConnection
from urllib.parse import parse_qs, urlsplit

import numpy as np

PATIENCE = 240  # seconds, as a first training compiles the kernels


@contextmanager
def served(*arguments, **options):
    command = [sys.executable, "-m", "modelgraph", *map(str, arguments), "--no-browser"]
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True, **options) as process:
        try:
            address = process.stdout.readline().strip()
            assert address, "it did not start"
            yield Server(process, address)
        finally:
            process.terminate()


class Server:
    def __init__(self, process, address):
        self.process, self.address, url = process, address, urlsplit(address)
        self.port, self.token = url.port, parse_qs(url.query)["token"][0]

    def request(self, path, body=None, **headers):
        """Gives the status and the content."""
        connection = HTTPConnection("127.0.0.1", self.port, timeout=PATIENCE)
        headers = {"X-Token": self.token} | {name.replace("_", "-"): value for name, value in headers.items()}
        content = body if body is None or isinstance(body, bytes) else json.dumps(body)
        connection.request("GET" if body is None else "POST", path, content, headers)
        with connection.getresponse() as response:
            return response.status, response.read()

    def ask(self, path, body=None):
        status, content = self.request(path, body)
        assert status == 200, content
        return json.loads(content)

    def accept(self, number, points):
        return self.ask(f"/cases/{number}/decision", decision(points, self.ask(f"/cases/{number}")["revision"]))

    def trained(self):
        deadline = time.monotonic() + PATIENCE
        while (status := self.ask("/status"))["training"]:
            assert time.monotonic() < deadline
            time.sleep(0.1)
        return status


def decision(points, revision, verdict="accepted"):
    """With a pin on each point. NaN is absent."""
    rows = np.where(np.isnan(points), None, points).tolist()
    pins = [[0, index, None if None in row else row] for index, row in enumerate(rows)]
    return {"verdict": verdict, "pins": pins, "points": [rows], "revision": revision}
