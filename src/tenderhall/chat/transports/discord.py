"""Discord: direct messages from the allowed users, and the channels that the settings name."""

import asyncio
import contextlib
import re
from collections.abc import Iterator

import aiohttp
import discord
import yarl
from discord.gateway import DiscordWebSocket
from discord.http import Route

from tenderhall.chat import message_split
from tenderhall.chat.config import DiscordConfig
from tenderhall.chat.journal import Journal, Message, Reply
from tenderhall.chat.transports import buttons
from tenderhall.chat.transports.allow_list import AllowList
from tenderhall.chat.transports.protocol import Transport
from tenderhall_base.errors import HallError, Unavailable
from tenderhall_base.text import clean, headline

_LONGEST_MESSAGE = 2_000
_CHANNEL, _USER = "discord-", "discord-user-"
_STYLES = {"Approve": discord.ButtonStyle.success, "Reject": discord.ButtonStyle.danger}


class Discord(Transport):
    name = "Discord"

    def __init__(self, config: DiscordConfig, journal: Journal) -> None:
        self.places = [f"{_CHANNEL}{each}" for each in config.channels] + [f"{_USER}{each}" for each in config.users]
        self._config, self._journal = config, journal
        self._client: discord.Client | None = None
        self._connection: asyncio.Task[None] | None = None
        self._online = asyncio.Event()
        self._refusal: HallError | None = None  # trying again would not mend it, and Discord punishes that
        self._behind = set(self.places)
        self._allowed = AllowList(self.name, config.users, journal)
        discord.VoiceClient.warn_nacl = discord.VoiceClient.warn_dave = False
        if config.api:
            Route.BASE = config.api.rstrip("/")

    async def listen(self) -> None:
        client, problems = await self._connected(), []
        for place in sorted(self._behind):
            try:
                with _explained(f"read {_in_words(place)}"):
                    await self._catch_up(client, place)
            except HallError as error:
                problems.append(str(error))
        if self._allowed.problem:
            problems.append(self._allowed.problem)
        if problems:
            raise HallError("; ".join(problems))

    async def send(self, reply: Reply) -> None:
        await self._online.wait()
        assert self._client
        pieces = message_split.split(reply.text, _LONGEST_MESSAGE)
        with _explained(f"write to {_in_words(reply.place)}"):
            channel = await _channel_of(self._client, reply.place)
            while (n := reply.pieces_sent) < len(pieces):
                view = _view(reply.need if n == len(pieces) - 1 else "")
                # Discord drops a message whose nonce it has just seen, so one whose answer was lost is not doubled.
                nonce = f"{reply.key[:20]}-{n}"
                try:
                    await channel.send(pieces[n], nonce=nonce, view=view, suppress_embeds=True)
                except discord.HTTPException as error:
                    if error.status != 400:
                        raise
                    reply.need = ""  # not all of it was shown
                    await channel.send(f"Discord refused a part of this reply: {error.text[:500]}", nonce=nonce)
                reply.pieces_sent += 1
                self._journal.save()

    async def _connected(self) -> discord.Client:
        """Returns a connected client. discord.py reconnects by itself; where it gives up, this starts a new one."""
        if self._refusal:
            raise self._refusal
        if self._client is None or self._connection is None:
            self._client = self._new_client()
            self._connection = asyncio.create_task(self._stay_connected(self._client))
        if not self._online.is_set():
            online = asyncio.create_task(self._online.wait())
            await asyncio.wait([online, self._connection], timeout=15, return_when=asyncio.FIRST_COMPLETED)
            online.cancel()
        if self._connection.done():
            ended, self._connection = self._connection, None
            self._online.clear()
            raise self._why_it_ended(ended.exception())
        if not self._online.is_set():
            raise Unavailable("not connected to Discord; it is tried again")
        return self._client

    async def _stay_connected(self, client: discord.Client) -> None:
        async with client:
            await client.login(self._config.token)
            if self._config.api:
                DiscordWebSocket.DEFAULT_GATEWAY = yarl.URL((await client.http.get_bot_gateway())[1])
            await client.connect()

    def _why_it_ended(self, error: BaseException | None) -> HallError:
        if isinstance(error, discord.LoginFailure):
            cause = "Discord does not accept DISCORD_BOT_TOKEN; copy it from the Bot page of its developer portal"
        elif isinstance(error, discord.PrivilegedIntentsRequired):
            cause = "DISCORD_CHANNELS needs the Message Content intent; switch it on in Discord's developer portal"
        elif isinstance(error, discord.ConnectionClosed):
            cause = f"Discord closed the connection with code {error.code}; check DISCORD_BOT_TOKEN"
        else:
            detail = headline(clean(str(error), [self._config.token]), 200) or type(error).__name__
            return Unavailable(f"cannot reach Discord ({detail}); it is tried again")
        self._refusal = HallError(f"{cause}, then restart the hall")
        return self._refusal

    def _new_client(self) -> discord.Client:
        in_channels = bool(self._config.channels)  # direct messages need no privileged intent
        intents = discord.Intents(
            guilds=True, dm_messages=True, guild_messages=in_channels, message_content=in_channels
        )
        client = discord.Client(intents=intents, allowed_mentions=discord.AllowedMentions.none(), max_messages=None)

        @client.event
        async def on_connect() -> None:
            self._behind = set(self.places)  # only a resumed session is given what it missed
            self._online.set()

        @client.event
        async def on_resumed() -> None:
            self._online.set()

        @client.event
        async def on_disconnect() -> None:
            self._online.clear()

        @client.event
        async def on_message(message: discord.Message) -> None:
            place = f"{_CHANNEL}{message.channel.id}" if message.guild else f"{_USER}{message.author.id}"
            if message.guild is None or place in self.places:
                await self._hear(client, place, message)

        @client.event
        async def on_interaction(interaction: discord.Interaction) -> None:
            await self._hear_button(interaction)

        return client

    async def _catch_up(self, client: discord.Client, place: str) -> None:
        """Reads what was written while chat was away. In a place that is new to it, it reads nothing older."""
        last_read = self._journal.state.last_read
        last = last_read.setdefault(place, discord.utils.time_snowflake(discord.utils.utcnow()))
        self._journal.save()
        channel = await _channel_of(client, place)
        async for message in channel.history(limit=None, after=discord.Object(last)):
            await self._hear(client, place, message)
            last_read[place] = message.id
        self._behind.discard(place)
        self._journal.save()

    async def _hear(self, client: discord.Client, place: str, message: discord.Message) -> None:
        assert client.user
        if not (message.author.bot or message.is_system()):
            text, mentions = re.subn(rf"^\s*<@!?{client.user.id}>[\s,:]*", "", message.content)
            heard = Message(
                key=f"discord/{message.id}",
                place=place,
                text=clean(text).strip(),
                sent=message.created_at,
                is_addressed=place.startswith(_USER) or bool(mentions),
                has_files=bool(message.attachments),
            )
            if refusal := self._allowed.hear(message.author.id, heard):
                with contextlib.suppress(discord.HTTPException):
                    await message.channel.send(refusal)
        if place in self.places and place not in self._behind:
            last_read = self._journal.state.last_read
            last_read[place] = max(last_read[place], message.id)
        self._journal.save()

    async def _hear_button(self, interaction: discord.Interaction) -> None:
        user = interaction.user.id
        place = f"{_CHANNEL}{interaction.channel_id}" if interaction.guild_id else f"{_USER}{user}"
        button = str(dict(interaction.data or {}).get("custom_id"))
        if not (pressed := buttons.pressed(button, f"discord/{interaction.id}", place)):
            return
        if refusal := self._allowed.refusal_of(user):
            await interaction.response.send_message(refusal, ephemeral=True)
        elif place not in self.places:
            await interaction.response.send_message("This channel is not in DISCORD_CHANNELS.", ephemeral=True)
        else:
            self._allowed.hear(user, pressed)
            self._journal.save()
            await interaction.response.edit_message(view=None)


def _in_words(place: str) -> str:
    return f"the Discord {'user' if place.startswith(_USER) else 'channel'} {place.rpartition('-')[2]}"


async def _channel_of(client: discord.Client, place: str) -> discord.abc.Messageable:
    number = int(place.rpartition("-")[2])
    if place.startswith(_USER):
        return await client.create_dm(discord.Object(number))
    return client.get_partial_messageable(number)


def _view(need: str) -> discord.ui.View:
    view = discord.ui.View(timeout=None)
    for label, button in buttons.for_need(need).items():
        view.add_item(discord.ui.Button(label=label, style=_STYLES[label], custom_id=button))
    view.stop()  # otherwise discord.py would keep the view in memory to receive its presses
    return view


@contextlib.contextmanager
def _explained(act: str) -> Iterator[None]:
    try:
        yield
    except discord.HTTPException as error:
        raise Unavailable(f"cannot {act}: {error.text[:200] or f'HTTP {error.status}'}") from None
    except (aiohttp.ClientError, OSError) as error:
        raise Unavailable(f"cannot {act}: no answer ({type(error).__name__})") from None
