"""Which host gets which token, and what text may go to a forge. Nothing here calls one."""

import os
import re

import pytest
from hypothesis import given
from hypothesis import strategies as st

from tenderhall.config.setting_types import forge_tokens
from tenderhall_agents.forge import issue_text, login, pull_request_text
from tenderhall_agents.forge.errors import BadToken, ForgeError
from tenderhall_base.mentions import inert_line, inert_markdown
from tests.support import tools

TOKENS = forge_tokens("git.example.com = one, http://lan.example.com:3000/gitea/=two;localhost:3000=three")


@pytest.mark.parametrize(
    ("remote", "url", "token"),
    [
        ("https://GitHub.com/ann/shop.git", "https://github.com/ann/shop", "githubs"),
        ("https://a:b@github.com/a/c.js/", "https://github.com/a/c.js", "githubs"),  # pragma: allowlist secret
        ("git@github.com:ann/shop.git", "https://github.com/ann/shop", "githubs"),
        ("ssh://git@ssh.github.com:443/ann/shop.git", "https://github.com/ann/shop", "githubs"),
        ("ssh://git@git.example.com:2222/ann/shop.git", "https://git.example.com/ann/shop", "one"),
        ("git@lan.example.com:/ann/shop", "http://lan.example.com:3000/gitea/ann/shop", "two"),
        ("http://lan.example.com:3000/gitea/ann/shop.git", "http://lan.example.com:3000/gitea/ann/shop", "two"),
        ("http://localhost:3000/ann/shop", "http://localhost:3000/ann/shop", "three"),
        ("http://git.example.com/ann/shop", "http://git.example.com/ann/shop", None),
        ("https://git.example.com:8443/ann/shop", "https://git.example.com:8443/ann/shop", None),
        ("https://github.com.example.com/ann/shop", "https://github.com.example.com/ann/shop", None),
    ],
)
def test_a_token_goes_only_to_its_own_site(remote, url, token):
    environment = {"PATH": "/nowhere", "GITHUB_TOKEN": "githubs"}
    site = login.site_of(remote, TOKENS, environment)
    assert site.url == url
    if token:
        assert login.with_token(site, TOKENS, environment).token == token
    else:
        with pytest.raises(BadToken, match=re.escape(f"{site.host}=TOKEN")):
            login.with_token(site, TOKENS, environment)


def test_the_real_gh_gives_its_login_for_its_own_host_only(tmp_path):
    (tmp_path / ".config/gh").mkdir(parents=True)
    (tmp_path / ".config/gh/config.yml").write_text('version: "1"\n')
    (tmp_path / ".config/gh/hosts.yml").write_text("github.com:\n  user: ann\n  oauth_token: a-made-up-login\n")
    environment = {"PATH": str(tools.fetch(tools.GH).parent), "HOME": str(tmp_path), "GH_ENTERPRISE_TOKEN": "for-any"}
    assert login.with_token(login.Login(login.GITHUB, "ann/shop"), {}, environment).token == "a-made-up-login"
    with pytest.raises(BadToken):
        login.with_token(login.Login("https://git.example.invalid", "ann/shop"), {}, environment)


def test_an_alias_for_ssh_is_looked_up(tmp_path):
    (tmp_path / "ssh").write_text('#!/bin/sh\ntest "$*" = "-G -- work" && printf "user git\\nhostname github.com\\n"\n')
    (tmp_path / "ssh").chmod(0o755)
    found = login.site_of("work:ann/shop.git", {}, {"PATH": f"{tmp_path}{os.pathsep}/bin"})
    assert found.url == "https://github.com/ann/shop"


@pytest.mark.parametrize("remote", ["/srv/git/shop.git", "../shop", "file:///srv/ann/shop.git", "https://host/shop"])
def test_a_remote_that_is_no_forge_is_refused(remote):
    with pytest.raises(ForgeError, match="no address of a repository"):
        login.site_of(remote, {}, {})


@pytest.mark.parametrize("text", ["only-a-token", "github.com=", "=token", "github.com=töken"])
def test_a_token_without_its_host_is_refused_and_not_repeated(text):
    with pytest.raises(ValueError, match="expected HOST=TOKEN") as error:
        forge_tokens(text)
    assert text not in str(error.value).replace("github.com=TOKEN", "")


PIECES = [
    "@",
    "ann",
    "#",
    "!",
    "7",
    "Fixes",
    "closes:",
    "RESOLVED",
    " ",
    "\n",
    "`",
    "**",
    "ann/shop",
    "GH-",
    "&commat;",
]
PIECES += ["https://host/ann/shop/issues/", "<!-- -->", "![", "](", ")", "\\"]


@given(st.lists(st.sampled_from(PIECES), max_size=12).map("".join))
def test_no_text_mentions_anyone_or_closes_anything(text):
    closes = r"(?i)\b(fixes|closes|resolved):?\s+(ann/shop)?(#\d|GH-\d|https://host/ann/shop/issues/\d)"
    assert not re.search(rf"{closes}|(?<!\w)@\w", inert_line(text))
    assert not re.search(r"@\w|[#!]\d|\bGH-\d|/issues/|&\w+;|<!|!\[|\]\(", inert_markdown(text))


def test_ordinary_text_reads_as_it_did():
    assert inert_line("Fixes #7 for ann@example.com") == "Fixes issue #7 for ann@example.com"
    plain = "## Fix\n\nIt fixes `a < b`, & closes the file!\n\n- [x] Done"
    assert inert_markdown(plain) == plain


@pytest.mark.parametrize(
    ("written", "shown"),
    [
        ("a <!-- hidden --> b", "a  b"),
        ("a\r\n<!--\r\nhidden\r\n\r\nstill", "a"),
        ("a <!--" + "hidden " * 1_000 + "--> b <!-- shown", "a  b <!-- shown"),
        ("See [this][1].\n\n[1]: https://example.com\n[//]: # (hidden)", "See [this][1].\n\n[1]: https://example.com"),
        ("[Error]: it fails twice", "[Error]: it fails twice"),
        ("Use `<!-- x -->` there.", "Use `<!-- x -->` there."),
        ("~~~\n<!-- x -->\n~~~\n<!-- hidden -->", "~~~\n<!-- x -->\n~~~"),
    ],
    ids=range(7),
)
def test_an_agent_reads_only_what_an_issues_page_shows(written, shown):
    assert issue_text.as_shown(written) == shown


@pytest.mark.parametrize(
    ("template", "paragraphs"),
    [
        ("", ["REPORT", "PROOF"]),
        ("Fixes #\n\nChanges in this request:\n\n* \n* \n*", ["Changes in this request:", "REPORT", "PROOF"]),
        ("**Tests:**\n\n**Summary**\n- [ ] Done", ["**Tests:**", "PROOF", "**Summary**", "REPORT", "- [ ] Done"]),
        (
            "--- \nname: x\n--- \n## What kind of change?\n- [ ] Fix",
            ["REPORT", "## What kind of change?\n- [ ] Fix", "PROOF"],
        ),
    ],
)
def test_the_report_and_the_proof_go_where_the_template_asks_for_them(template, paragraphs):
    assert pull_request_text.filled(template, "REPORT", "PROOF").split("\n\n") == paragraphs
