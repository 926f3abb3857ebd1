"""The tool gate reads braces as bash does."""

import subprocess

import pytest

from tenderhall_base.shell.commands import Script

WORDS = [
    "a{b,c}d",
    "{a,b}{c,d}",
    "{a,{b,c}}d",
    "x{,y}",
    ".s{r..t}h",
    "{1..2}",
    "{}",
    "{a}",
    "{a}{b,c}",
    "{{a},b}",
    "a{b,c",
    "'{a,b}'",
    '"{a,b}"{c,d}',
    "{'a,b',c}",
    "{a,b}/'c d'",
]


@pytest.mark.parametrize("word", WORDS)
def test_a_word_becomes_the_words_that_bash_makes(word):
    script = f"printf '%s\\n' {word}"
    printed = subprocess.run(["bash", "-c", script], env={}, capture_output=True, text=True, check=True).stdout
    [command] = Script(script, {}).commands
    assert command.words[2:] == printed.splitlines()


def test_more_words_than_can_be_followed_are_not_understood():
    assert Script("echo " + "{a,b}" * 3, {}).is_understood
    assert not Script("echo " + "{a,b}" * 40, {}).is_understood
