"""inbox.md as editors save it. The test makes each of the transport's looks itself, so no clock is involved."""

import asyncio
import re
from pathlib import Path

import pytest

from tenderhall import HallError, Invalid
from tenderhall.chat.journal import Journal, Reply
from tenderhall.chat.transports.local_files import Local
from tenderhall.config.home import Home
from tests.support.gates import PLACE, ruling_on_call
from tests.support.saving import AS_SAVED


class Files:
    def __init__(self, folder):
        self.home = Home(folder)
        self.inbox = self.home.inbox
        self.restart()
        self.look()

    def restart(self):
        self.journal = Journal(self.home.chat / "journal.json")
        self.local = Local(self.home, self.journal)

    def look(self, times=4):
        """All that has been sent."""
        for _ in range(times):
            asyncio.run(self.local.listen())
        return [message.text for message in self.journal.state.unanswered]

    def save(self, text):
        self.inbox.write_text(text)
        return self.look()

    def add(self, text):
        return self.save(self.inbox.read_text() + text)

    @property
    def notes(self):
        return "\n".join(reply.text for reply in self.journal.state.unsent if not reply.is_echo)


@pytest.fixture
def files(tmp_path):
    return Files(tmp_path)


@pytest.mark.parametrize("save", AS_SAVED.values(), ids=AS_SAVED)
def test_it_reads_alike_however_it_was_saved(files, save):
    files.inbox.write_bytes(save(files.inbox.read_text() + "nyx: Grüße 🙂\n/send\n!status\n /Send\n"))
    assert files.look() == ["nyx: Grüße 🙂", "!status"]
    assert "Grüße" not in files.inbox.read_text()


def test_autosaves_send_nothing_until_the_send_line_and_a_draft_stays(files):
    page, typed = files.inbox.read_text(), "nyx: explain POST /send\n\nin two parts\n/send"
    for end in range(len(typed)):
        assert files.save(page + typed[:end]) == []
    assert files.save(f"{page}{typed}\n  half a thou") == ["nyx: explain POST /send\n\nin two parts"]
    assert files.inbox.read_text().endswith("\n\n  half a thou")
    assert files.add("ght\n/send")[1:] == ["half a thought"] and files.notes == ""


def test_an_editor_that_never_reloads_sends_each_message_once(files):
    buffer = files.inbox.read_text() + "!status\n/send\n"
    assert files.save(buffer) == files.save(buffer) == ["!status"]
    assert "sent already" in files.notes
    files.restart()
    assert files.save(buffer + "!help\n/send\n!status\n/send\n") == ["!status", "!help", "!status"]
    assert files.save(buffer) == ["!status", "!help", "!status"]


def test_the_same_command_on_a_new_page_is_sent_again(files):
    files.add("!status\n/send\n")
    assert files.add("!status\n/send\n") == ["!status", "!status"]


def test_a_file_that_is_written_whole_needs_no_header(files):
    for command in ("!status", "!status", "!help", "!status"):
        sent = files.save(f"{command}\n/send\n")
    assert sent == ["!status", "!help", "!status"]


def test_a_save_by_truncation_or_renaming_is_read_only_when_it_is_whole(files, tmp_path):
    text = files.inbox.read_text() + "é\n/send\nsecond\n/send\n"
    for part in (b"", text.encode()[: text.index("é") + 1]):
        files.inbox.write_bytes(part)
        assert files.look(1) == []
    files.inbox.rename(tmp_path / "inbox.md~")
    assert files.look(1) == [] and not files.inbox.exists()
    (tmp_path / "new").write_text(text)
    (tmp_path / "new").rename(files.inbox)
    assert files.look() == ["é", "second"] and files.notes == ""


def test_what_is_written_just_as_the_page_is_cleared_is_not_lost(files):
    with files.inbox.open("a") as editor:
        print("first\n/send", file=editor, flush=True)
        assert files.look(2) == ["first"]
        print("second\n/send\nunfinished", file=editor, flush=True)
    assert files.look() == ["first", "second"] and "unfinished" in files.notes


@pytest.mark.parametrize("step", ["replace", "unlink"])
def test_a_crash_while_clearing_neither_loses_nor_repeats(files, monkeypatch, step):
    original = getattr(Path, step)

    def crashing(path, *others):
        done = original(path, *others) if step == "replace" else None
        if "inbox.md" in path.name:
            raise SystemExit
        return done

    with monkeypatch.context() as patch, pytest.raises(SystemExit):
        patch.setattr(Path, step, crashing)
        files.add("once\n/send\na draft")
    files.restart()
    assert files.look() == ["once"] and files.inbox.read_text().endswith("a draft")


def test_a_file_that_is_no_utf8_is_left_alone_and_the_cause_is_told_once(files):
    raw = "Grüße\n/send\n".encode("cp1252")
    files.inbox.write_bytes(raw)
    files.look(1)
    for _ in range(2):
        with pytest.raises(Invalid, match="line 1: this is not UTF-8"):
            files.look(1)
    assert files.inbox.read_bytes() == raw and files.notes.count("save the file as UTF-8") == 1
    assert files.save("Grüße\n/send\n") == ["Grüße"]


def test_a_link_into_a_folder_of_notes_stays_a_link(files, tmp_path):
    (tmp_path / "notes").mkdir()
    files.inbox.rename(tmp_path / "notes/hall.md")
    files.inbox.symlink_to(tmp_path / "notes/hall.md")
    assert files.add("hello\n/send\n") == ["hello"]
    assert files.inbox.is_symlink() and [each.name for each in (tmp_path / "notes").iterdir()] == ["hall.md"]


def test_a_reply_is_written_once_and_can_neither_steer_a_terminal_nor_swallow_the_next(files):
    reply = Reply(place="local", text="\x1b[2Jcleared\n```\nleft open")
    for _ in range(2):
        asyncio.run(files.local.send(reply))
    text = files.home.conversation.read_text()
    assert text.count("cleared") == 1 and "\x1b" not in text and "left open\n```\n" in text
    assert files.home.conversation.stat().st_mode & 0o777 == 0o600


@pytest.mark.parametrize(("text", "cause"), [("{", "damaged"), ('{"format": 99}', "newer release")])
def test_a_journal_that_cannot_be_read_is_not_overwritten(files, text, cause):
    (files.home.chat / "journal.json").parent.mkdir(exist_ok=True)
    (files.home.chat / "journal.json").write_text(text)
    with pytest.raises(HallError, match=cause):
        files.restart()


def test_an_agent_may_not_write_to_the_inbox():
    inbox = Home(PLACE.hall).inbox
    calls = {"Write": {"file_path": str(inbox), "content": "x"}, "Bash": {"command": f"echo x >> {inbox}"}}
    assert [ruling_on_call(tool, call).verdict for tool, call in calls.items()] == ["Prohibited"] * 2


def test_the_conversation_says_who_spoke(tmp_path):
    files = Files(tmp_path)
    for reply in (Reply(place="local", text="!help", is_echo=True), Reply(place="local", text="Here it is.")):
        asyncio.run(files.local.send(reply))
    assert re.findall(r"^## (\w+),", files.home.conversation.read_text(), re.MULTILINE) == ["You", "Hall"]
