"""A loopback server for the part of Discord's documented API that chat uses: REST version 10, and the gateway.

It keeps Discord's rules where a mistake would otherwise pass: the token, intents, limits of size, nonces, and which
mentions a message would fire.
"""

import asyncio
import contextlib
import itertools
import json
import re
import threading
import time
import zlib
from datetime import UTC, datetime

from aiohttp import web

from tests.support.waiting import eventually

TOKEN = "bot-token-of-the-loopback-server"  # pragma: allowlist secret
BOT, GUILD, OWNER, STRANGER, CHANNEL, SECOND_CHANNEL, OTHER_CHANNEL = (10**17 + n for n in range(1, 8))

_EPOCH_MS = 1_420_070_400_000
_GUILD_MESSAGES, _DIRECT_MESSAGES, _MESSAGE_CONTENT = 1 << 9, 1 << 12, 1 << 15
_DISPATCH, _HEARTBEAT, _IDENTIFY, _RESUME, _INVALID_SESSION, _HELLO, _HEARTBEAT_ACK = 0, 1, 2, 6, 9, 10, 11
_DM_OFFSET = 10**16


def dm_with(user):
    return user + _DM_OFFSET


def _user(number):
    return {"id": str(number), "username": f"u{number}", "discriminator": "0", "avatar": None, "bot": number == BOT}


def _is_dm(channel):
    return int(channel) > 10**17 + _DM_OFFSET


def _channel(number):
    if _is_dm(number):
        return {"id": str(number), "type": 1, "recipients": [_user(number - _DM_OFFSET)]}
    return {"id": str(number), "type": 0, "guild_id": str(GUILD), "name": "hall", "position": 0}


def _json(body, status=200, **headers):
    return web.Response(body=json.dumps(body), status=status, headers={"Content-Type": "application/json", **headers})


def _error(status, code, message):
    return _json({"code": code, "message": message}, status)


def _mentions_fired(body):
    """With no `allowed_mentions`, all in the content fire."""
    allowed = body.get("allowed_mentions", {"parse": ["everyone", "users", "roles"]})
    shapes = {"everyone": "@everyone|@here", "users": r"<@!?\d+>", "roles": r"<@&\d+>"}
    fired = [found for kind in allowed.get("parse", []) for found in re.findall(shapes[kind], body["content"])]
    return fired + allowed.get("users", []) + allowed.get("roles", [])


class Discord:
    def __init__(self, content_intent=True):
        self.messages, self.fired, self.callbacks, self.intents, self.logins = [], [], {}, 0, 0
        self.faults = []  # for the next messages that the bot sends: "rate limit", "lost answer" or "blocked"
        self.forbidden = set()  # channels in which the bot may not write
        self._content_intent, self._counter, self._emit, self._socket = content_intent, itertools.count(), None, None
        self._loop = asyncio.new_event_loop()
        threading.Thread(target=self._loop.run_forever, daemon=True).start()
        self._await(self._start())

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.hang_up()
        self._await(self._runner.cleanup())
        self._loop.call_soon_threadsafe(self._loop.stop)

    def settings(self, **others):
        return {
            "DISCORD_API": f"http://{self._address}/api/v10",
            "DISCORD_BOT_TOKEN": TOKEN,
            "DISCORD_ALLOWED_USERS": str(OWNER),
            "DISCORD_CHANNELS": f"{CHANNEL},{SECOND_CHANNEL}",
            **others,
        }

    def write(self, text, channel=CHANNEL, by=OWNER, **fields):
        message = self._store(channel, by, text, **fields)
        self.deliver(message)
        return message

    def deliver(self, message):
        if self.intents & (_DIRECT_MESSAGES if _is_dm(message["channel_id"]) else _GUILD_MESSAGES):
            self._await(self._dispatch("MESSAGE_CREATE", message))

    def press(self, message, label, by=OWNER):
        """The bot's response. `message` is as the user's screen has it, which may be out of date."""
        button = next(each for each in message["components"][0]["components"] if each["label"] == label)
        number, channel = self._snowflake(), int(message["channel_id"])
        member = {"user": _user(by), "roles": [], "joined_at": message["timestamp"], "flags": 0}
        self.callbacks[number] = {"message": message["id"]}
        interaction = {
            "id": number,
            "application_id": str(BOT),
            "type": 3,
            "token": f"token-{number}",
            "version": 1,
            "data": {"custom_id": button["custom_id"], "component_type": 2},
            "channel": _channel(channel),
            "channel_id": str(channel),
            "message": message,
            "attachment_size_limit": 10 * 2**20,
            **({"user": _user(by)} if _is_dm(channel) else {"guild_id": str(GUILD), "member": member}),
        }
        self._await(self._dispatch("INTERACTION_CREATE", interaction))
        return eventually(lambda: self.callbacks[number].get("response"))

    def said(self, text="", channel=None):
        """Copies of the bot's messages that hold `text`."""
        own = (each for each in list(self.messages) if each["author"]["id"] == str(BOT) and text in each["content"])
        return [dict(each) for each in own if channel in (None, int(each["channel_id"]))]

    def await_said(self, text, channel=None):
        return eventually(lambda: self.said(text, channel))[-1]

    def hang_up(self):
        """With the code for a session that has timed out, so that it cannot be resumed."""
        self._emit = None
        if self._socket is not None:
            self._await(self._socket.close(code=4009))

    def _await(self, work):
        return asyncio.run_coroutine_threadsafe(work, self._loop).result()

    def _snowflake(self):
        return str((int(time.time() * 1000) - _EPOCH_MS) << 22 | next(self._counter))

    def _store(self, channel, author, text, **fields):
        message = {
            "id": self._snowflake(),
            "channel_id": str(channel),
            "author": _user(author),
            "content": text,
            "timestamp": datetime.now(UTC).isoformat(),
            "edited_timestamp": None,
            "type": 0,
            **dict.fromkeys(("tts", "mention_everyone", "pinned"), False),
            **{name: [] for name in ("mentions", "mention_roles", "attachments", "embeds", "components")},
            **({} if _is_dm(channel) else {"guild_id": str(GUILD)}),
            **fields,
        }
        self.messages.append(message)
        return message

    async def _dispatch(self, name, data):
        if self._emit and not self._socket.closed:
            with contextlib.suppress(ConnectionResetError):  # the bot has just died, and so misses it
                await self._emit(_DISPATCH, data, name)

    async def _start(self):
        @web.middleware
        async def authorised(request, handler):
            self.logins += request.path.endswith("/users/@me")
            is_open = request.path == "/gateway" or "/interactions/" in request.path
            if is_open or request.headers.get("Authorization") == f"Bot {TOKEN}":
                return await handler(request)
            return _error(401, 0, "401: Unauthorized")

        def always(body):
            async def handler(_):
                return _json(body())

            return handler

        application = {"id": str(BOT), "name": "hall", "description": "", "icon": None, "verify_key": "0"}
        application |= {"bot_public": False, "bot_require_code_grant": False, "owner": _user(OWNER)}
        limit = {"total": 1000, "remaining": 1000, "reset_after": 0, "max_concurrency": 1}
        gateway = {"shards": 1, "session_start_limit": limit}
        app = web.Application(middlewares=[authorised])
        app.add_routes(
            [
                web.get("/gateway", self._gateway),
                web.get("/api/v10/gateway/bot", always(lambda: gateway | {"url": f"ws://{self._address}/gateway"})),
                web.get("/api/v10/users/@me", always(lambda: _user(BOT))),
                web.get("/api/v10/oauth2/applications/@me", always(lambda: application)),
                web.post("/api/v10/users/@me/channels", self._open_dm),
                web.get("/api/v10/channels/{channel}/messages", self._history),
                web.post("/api/v10/channels/{channel}/messages", self._create_message),
                web.post("/api/v10/interactions/{id}/{token}/callback", self._callback),
            ]
        )
        self._runner = web.AppRunner(app, shutdown_timeout=0.1)
        await self._runner.setup()
        await web.TCPSite(self._runner, "127.0.0.1", 0).start()
        self._address = f"127.0.0.1:{self._runner.addresses[0][1]}"

    async def _gateway(self, request):
        socket, stream, sequence = web.WebSocketResponse(), zlib.compressobj(), itertools.count(1)
        await socket.prepare(request)

        async def emit(op, data=None, name=None):
            text = json.dumps({"op": op, "d": data, "t": name, "s": next(sequence) if name else None})
            if request.query.get("compress") == "zlib-stream":
                return await socket.send_bytes(stream.compress(text.encode()) + stream.flush(zlib.Z_SYNC_FLUSH))
            return await socket.send_str(text)

        await emit(_HELLO, {"heartbeat_interval": 41_250})
        async for frame in socket:
            op, data = (json.loads(frame.data)[key] for key in ("op", "d"))
            if op == _HEARTBEAT:
                await emit(_HEARTBEAT_ACK)
            elif op == _RESUME:
                await emit(_INVALID_SESSION, False)
            elif op == _IDENTIFY and data["token"] != TOKEN:
                await socket.close(code=4004)
            elif op == _IDENTIFY and data["intents"] & _MESSAGE_CONTENT and not self._content_intent:
                await socket.close(code=4014)
            elif op == _IDENTIFY:
                self.intents, self._socket, self._emit = data["intents"], socket, emit
                ready = {"v": 10, "user": _user(BOT), "guilds": [{"id": str(GUILD), "unavailable": True}]}
                ready |= {"session_id": "s", "resume_gateway_url": f"ws://{self._address}/gateway"}
                await emit(_DISPATCH, ready | {"application": {"id": str(BOT), "flags": 0}}, "READY")
                channels = [_channel(each) for each in (CHANNEL, SECOND_CHANNEL, OTHER_CHANNEL)]
                await emit(_DISPATCH, {"id": str(GUILD), "name": "guild", "channels": channels}, "GUILD_CREATE")
        if self._socket is socket:
            self._emit = None
        return socket

    async def _open_dm(self, request):
        return _json(_channel(dm_with(int((await request.json())["recipient_id"]))))

    async def _history(self, request):
        """The newest first, and without `guild_id`, which only the gateway's events have."""
        after, channel = int(request.query["after"]), request.match_info["channel"]
        found = [each for each in self.messages if each["channel_id"] == channel and int(each["id"]) > after]
        page = found[: int(request.query["limit"])]
        return _json([{key: value for key, value in each.items() if key != "guild_id"} for each in reversed(page)])

    async def _create_message(self, request):
        body, channel = await request.json(), int(request.match_info["channel"])
        buttons = [button for row in body.get("components", []) for button in row["components"]]
        if channel in self.forbidden:
            return _error(403, 50013, "Missing Permissions")
        if not body["content"].strip():
            return _error(400, 50006, "Cannot send an empty message")
        if len(body["content"]) > 2_000 or len(body["nonce"]) > 25 or any(len(b["custom_id"]) > 100 for b in buttons):
            return _error(400, 50035, "Invalid Form Body")
        fault = self.faults.pop(0) if self.faults else ""
        if fault == "rate limit":  # discord.py takes a 429 without Via for a ban
            return _json(
                {"message": "You are being rate limited.", "retry_after": 0.05, "global": False}, 429, Via="1.1"
            )
        if fault == "blocked":
            return _error(400, 200000, "Message was blocked by automatic moderation")
        message = next(
            (m for m in self.messages if body.get("enforce_nonce") and m.get("nonce") == body["nonce"]), None
        )
        if message is None:
            self.fired += _mentions_fired(body)
            kept = {name: body[name] for name in ("nonce", "components", "flags") if name in body}
            message = self._store(channel, BOT, body["content"], **kept)
            await self._dispatch("MESSAGE_CREATE", message)
        if fault == "lost answer":
            request.transport.close()
        return _json(message)

    async def _callback(self, request):
        number, response = request.match_info["id"], await request.json()
        pressed = self.callbacks[number]
        if "response" in pressed:
            return _error(400, 40060, "Interaction has already been acknowledged")
        if response["type"] == 7:
            next(each for each in self.messages if each["id"] == pressed["message"]).update(response["data"])
        pressed["response"] = response
        return _json({"interaction": {"id": number, "type": 3}})
