"""Secrets are taken out of text before it is remembered. A memory outlives the key, and goes into other prompts."""

import re

from tenderhall_base.text import REDACTED, clean

_KEYS = re.compile(
    r"""-----BEGIN[ A-Z]{0,30}PRIVATE\ KEY[ A-Z]{0,10}-----[\s\S]*?(?:-----END[ A-Z]{0,50}-----|\Z)
    | \b(?:AKIA|ASIA)[0-9A-Z]{16}\b
    | \b(?:gh[pousr]_|github_pat_|glpat-|xox[abeprs]-|hf_|npm_|pypi-|[rs]k_(?:live|test)_|sk-|AIza)
      (?=[\w-]{0,200}[A-Z\d])[\w-]{16,}
    | \beyJ[\w-]{8,2000}\.[\w-]{8,}\.[\w-]*""",
    re.VERBOSE,
)
_NAME = r"(?:pass(?:word|wd|phrase)|secret|token|(?:api|access|private|secret)[_ -]?key|credentials?)"
# The first group of each stays. A plain word, a variable or a path is no secret: "the token is invalid".
_VALUE = r"(?![$<{/~\[])(?=[^\s\"']{0,200}[\d!@#%^&*+])[^\s\"']{7,}[^\s\"'.,;)]"
_AFTER_A_LABEL = [
    re.compile(r"(://[^\s:/@]{0,100}:)[^\s/]{1,200}(?=@)"),
    re.compile(r"(\b(?:Bearer|Basic) )(?=\S{0,200}[\d=])[\w.~+/=-]{12,}", re.IGNORECASE),
    re.compile(rf"({_NAME}[\"']? ?[=:] ?[\"'])(?![$<{{\[])[^\"'\n]{{4,200}}(?=[\"'])", re.IGNORECASE),
    re.compile(rf"({_NAME}=)(?![$<{{/~\[])[^\s\"'&;]{{4,}}", re.IGNORECASE),
    re.compile(rf"({_NAME}(?:[\"']? ?[=:] ?| is | was | )[\"'`]?){_VALUE}", re.IGNORECASE),
]


def scrub(text: str) -> str:
    text = _KEYS.sub(REDACTED, clean(text))
    for shape in _AFTER_A_LABEL:
        text = shape.sub(rf"\1{REDACTED}", text)
    return text
