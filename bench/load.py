"""A load generator that costs little beside a server: HTTP/1.1 on one open connection, and nothing more."""

import asyncio
import json
from urllib.parse import urlsplit

import httptools


class Line:
    def __init__(self, url, token):
        self._address = urlsplit(url)
        self._head = f"Host: {self._address.netloc}\r\nAuthorization: Bearer {token}\r\nContent-Type: application/json"

    async def __aenter__(self):
        self._reader, self._writer = await asyncio.open_connection(self._address.hostname, self._address.port)
        self._parser = httptools.HttpResponseParser(self)
        return self

    async def __aexit__(self, *_):
        self._writer.close()

    def on_body(self, chunk):
        self._chunks.append(chunk)

    def on_message_complete(self):
        self._is_complete = True

    async def send(self, method, path, body=None):
        """The reply's body. Any status but 200 is an error."""
        content = b"" if body is None else json.dumps(body).encode()
        head = f"{method} {path} HTTP/1.1\r\n{self._head}\r\nContent-Length: {len(content)}\r\n\r\n"
        self._chunks, self._is_complete = [], False
        self._writer.write(head.encode() + content)
        while not self._is_complete:
            if not (data := await self._reader.read(2**18)):
                raise ConnectionError(f"{method} {path} got no whole reply")
            self._parser.feed_data(data)
        reply = b"".join(self._chunks)
        if (status := self._parser.get_status_code()) != 200:
            raise RuntimeError(f"{method} {path}: {status} {reply[:300]!r}")
        return reply

    async def post(self, path, **body):
        return json.loads(await self.send("POST", path, body))
