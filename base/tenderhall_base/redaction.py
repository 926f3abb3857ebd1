"""Finding secrets by their shape, in what is posted, remembered or committed."""

import re
from collections.abc import Iterator, Mapping

from tenderhall_base.text import REDACTED, clean

_KEYS = re.compile(
    r"""-----BEGIN[ A-Z]{0,30}PRIVATE\ KEY[ A-Z]{0,10}-----
      (?:(?:\s|\\n){0,9}(?:[A-Za-z\d+/=]{16,}|[\w-]{1,20}:\ [\w,-]{1,80}))++
      (?:(?:\s|\\n){0,9}[A-Za-z\d+/=]{0,16}(?:\s|\\n){0,9}-----END[ A-Z]{0,50}-----)?
    | \b(?:AKIA|ASIA)[0-9A-Z]{16}\b
    | \b(?:gh[pousr]_|github_pat_|glpat-|xox[abeprs]-|[rs]k_(?:live|test)_|AIza)(?=[\w-]{0,200}[A-Z\d])[\w-]{16,}
    | \b(?:hf_|npm_|pypi-|sk-)(?=[\w-]{0,200}?(?=[A-Za-z]{0,19}\d)[A-Za-z\d]{16})[\w-]{16,}
    | \bhf_[A-Za-z]{34}\b
    | \beyJ[\w-]{8,2000}\.[\w-]{8,}\.[\w-]*""",
    re.VERBOSE,
)
_NAME = r"(?:pass(?:word|wd|phrase)|secret|token|(?:api|access|private|secret)[_ -]?key|credentials?)"
_VARIABLE = r"\b(?:[A-Z\d]{1,30}_){0,5}(?:KEY|PASS|PASSWORD|PWD|SECRET|TOKEN)(?:_(?:BASE|ID|VALUE))?"
_NO_REFERENCE = r"(?![$<{~\[]|\.?/(?:[a-z.]{1,20}/)|\d{1,6}\b(?![^\s.,;]))"  # It skips variables, paths and counts.
_NO_CODE = r"(?!(?i:true|false|none|null)\b|[a-z_]{1,30}(?:\.[a-z_]|[,)(]))"
# Unquoted, only what looks random is a secret: not "the token is invalid", nor `token = lexer.peek(1)`.
_RANDOM = r"""(?=[^\s"'(]{0,200}[\d!@#%^&*+])[^\s"'`(]{7,}[^\s"'`(.,;)](?![^\s"'`.,;)])"""
# The first group of each pattern is the label, which is kept.
_AFTER_A_LABEL = [
    re.compile(r"(://[^\s:/@]{0,100}:)[^\s/]{1,200}(?=@)"),
    re.compile(r"(\b(?:Bearer|Basic) )(?=\S{0,200}[\d=])[\w.~+/=-]{12,}", re.IGNORECASE),
    re.compile(rf"""((?:(?i:{_NAME})|{_VARIABLE})["']? ?[=:] ?["']){_NO_REFERENCE}[^"'\n]{{4,200}}(?=["'])"""),
    re.compile(rf"""((?:(?i:{_NAME})|{_VARIABLE})=){_NO_REFERENCE}{_NO_CODE}[^\s"'&;]{{4,}}"""),
    re.compile(
        rf"""((?:(?i:{_NAME})|{_VARIABLE})(?:["'*]{{0,2}} {{0,8}}[=:]\*{{0,2}}[ \t]{{0,8}}| is | was )["'`]?)"""
        rf"(?!\*){_NO_REFERENCE}{_RANDOM}"
    ),
    re.compile(rf"(\b(?i:password|token|key) ){_NO_REFERENCE}(?=[a-zA-Z]{{0,40}}\d)[a-zA-Z\d]{{10,}}\b"),
]
_LONG_VALUE = re.compile(
    rf"""(?:(?i:{_NAME})|{_VARIABLE})["']? ?[=:] ?["']?"""
    r"(?=[\w+/=-]{0,99}\d)(?=[\w+/=-]{0,99}[a-zA-Z])((?![\w+/=-]{0,99}[a-z]{7})[A-Za-z\d+/=-]{24,200})(?![\w.(])"
)
_REMOTE_LOGIN = re.compile(r"://[\w.-]{1,100}:(?=[^\s/@]{0,99}\d)([^\s/@${<%]{10,200})@(?!localhost)[\w-]+\.[a-z]")
_MADE_UP = re.compile(r"example|dummy|fake|sample|placeholder|x{5}|abcdef|123456|password", re.IGNORECASE)
_SECRET_FIELD = re.compile(r"(key|tokens?|secret|passwords?|webhook(_url)?)$", re.IGNORECASE)
_SECRET_VARIABLE = re.compile(r"(KEY|TOKEN|SECRET|PASSWORD)$")


def secret_variables(environment: Mapping[str, str]) -> list[str]:
    """Returns the values of the variables whose names say that they are secret."""
    return [value for name, value in environment.items() if _SECRET_VARIABLE.search(name.upper())]


def secrets_in(config: object, is_secret: bool = False) -> Iterator[str]:
    """Yields the values, anywhere in parsed JSON, whose names say that they are secret."""
    if isinstance(config, dict):
        for name, value in config.items():
            yield from secrets_in(value, is_secret or bool(_SECRET_FIELD.search(name)))
    elif is_secret and isinstance(config, str):
        yield config


def scrub(text: str) -> str:
    text = _KEYS.sub(REDACTED, clean(text))
    for shape in _AFTER_A_LABEL:
        text = shape.sub(rf"\1{REDACTED}", text)
    return text


def without_keys(text: str) -> str:
    """Hides only the keys that are known by their shape. Code that names a password stays as it is."""
    return _KEYS.sub(REDACTED, text)


def without_long_secrets(output: str) -> str:
    """Hides keys and long secrets in a program's output, in which `token = "("` must stay readable."""
    for shape in (_LONG_VALUE, _REMOTE_LOGIN):
        output = shape.sub(lambda match: match[0].replace(match[1], REDACTED), output)
    return without_keys(output)


def holds_a_key(code: str) -> bool:
    """Returns whether code holds a real key. It flags less than `scrub`, since tests are full of made-up ones."""
    found = [match[0] for match in _KEYS.finditer(code)] + _LONG_VALUE.findall(code) + _REMOTE_LOGIN.findall(code)
    return any(len(set(key)) >= min(12, len(key) * 0.7) and not _MADE_UP.search(key) for key in found)
