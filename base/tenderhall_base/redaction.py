"""Finding secrets by their shape, in what is posted, remembered or committed."""

import re
from collections.abc import Callable, Iterator, Mapping

from tenderhall_base.text import blank, clean

_KEY_BEGINS = re.compile(r"-----BEGIN[ A-Z\d]{0,30}PRIVATE KEY[ A-Z]{0,10}-----")
_KEYS = re.compile(
    r"""-----BEGIN[ A-Z\d]{0,30}PRIVATE\ KEY[ A-Z]{0,10}-----
      (?:(?:\s|\\[rn]){0,9}[\w-]{1,20}:\ [\w,-]{1,80}){0,5}
      (?:(?:\s|\\[rn]){0,9}(?:[A-Za-z\d+/=]{16,}|\[redacted\]))++
      (?:(?:\s|\\[rn]){0,9}[A-Za-z\d+/=]{0,16}(?:\s|\\[rn]){0,9}-----END[ A-Z\d]{0,50}-----)?
    | \b(?:AKIA|ASIA)[0-9A-Z]{16}\b
    | \b(?:gh[pousr]_|github_pat_|glpat-|xox[abeprs]-|[rs]k_(?:live|test)_|AIza)(?=[\w-]{0,200}[A-Z\d])[\w-]{16,}
    | \b(?:hf_|npm_|pypi-|sk-)(?=[\w-]{0,200}?(?=[A-Za-z]{0,19}\d)[A-Za-z\d]{16})[\w-]{16,}
    | \bhf_[A-Za-z]{34}\b
    | \beyJ[\w-]{8,2000}\.[\w-]{8,}\.[\w-]*""",
    re.VERBOSE,
)
_BASE64 = re.compile(r"[A-Za-z\d+/=]{16,}")
_LAST_OF_BASE64 = re.compile(r"[A-Za-z\d+/=]+(?=\W{0,9}$)")
_LINE_BREAK = re.compile(r"(\n|\\n)")  # JSON and string literals write it with a backslash.
_SHORTEST_FIRST_LINE = 40  # A key's lines have 64 characters or more, and a name in code has far fewer.
_LINES_OF_HEADERS = 5  # An encrypted key has a few lines of headers before its body.

_NAME = r"(?:pass(?:word|wd|phrase)|secret|token|(?:api|access|private|secret)[_ -]?key|credentials?)"
_VARIABLE = r"\b(?:[A-Z\d]{1,30}_){0,5}(?:KEY|PASS|PASSWORD|PWD|SECRET|TOKEN)(?:_(?:BASE|ID|VALUE))?"
_LABEL = rf"(?P<label>(?i:{_NAME})|{_VARIABLE})"
# People choose these secrets, so even a plain word may be one. A token is made by a machine, and looks it.
_OF_A_CHOSEN_SECRET = re.compile(r"pass|pwd|secret|(?:api|access|private)[_ -]?key", re.IGNORECASE)
_OF_NO_SECRET = re.compile(r"(?:^|_)(?:CACHE|FOREIGN|PARTITION|PRIMARY|PUBLIC|ROUTING|SORT)_KEY")

_PATH = r"(?:~|\.{0,2})/[A-Z]?[a-z._]{1,20}/"
_A_VARIABLE = r"[$<{~\[]|os\.(?:environ|getenv)|process\.env"
_NO_REFERENCE = rf"(?!{_A_VARIABLE}|{_PATH}|\d{{1,6}}\b(?![^\s.,;]))"  # It skips variables, paths and counts.
_WORD = r"(?:[A-Z]{0,5}[a-z]{1,14}|[A-Z]{1,14})\d{0,3}"
_CAMEL_CASE = r"[A-Z]{0,5}[a-z]{2,14}\d{0,3}(?:(?:[A-Z][a-z]{2,14}|Id|ID|V(?=\d))\d{0,3})+"
_PLACEHOLDER = re.compile(
    r"true|false|none|null|undefined|string|required|optional|(?:(?:your|my|the|db)[_-]?)?(?:pass(?:word|wd)?|pwd?)"
    r"|your[_ -][a-z_ -]+|[*x.]+|%s|%\(\w+\)s|[$#]?[{(<].*[})>]|\[redacted\]"
    rf"|(?-i:\$(?:[A-Z\d_]+|[a-z\d_]+|{_WORD}|{_CAMEL_CASE})|(?:[A-Z]+_)+(?:KEY|PASSWORD|SECRET|TOKEN))",
    re.IGNORECASE,
)
_WORDS = re.compile(rf"{_WORD}|{_CAMEL_CASE}")
_NAME_IN_CODE = re.compile(
    rf"""(?![A-Z][a-z].*\d\d$)                                                  # Blue_Sky42 is none
      [@&*]?_{{0,2}}{_WORD}(?:(?:_{{1,2}}|\._?|->|::)(?:{_WORD}|{_CAMEL_CASE}|\d))+   # next_token_v2, self.token
    | (?=[a-z]){_CAMEL_CASE}(?<!\d\d)                                           # newPassword2
    | [A-Za-z_][\w.]*(?:\(.*|\[[^\s\]]*\]?(?<=[\]\[]))                          # peek(1), tokens[0]
    | \w+-[a-z]+ed                                                              # sha256-hashed""",
    re.VERBOSE,
)

# In each pattern, the group `value` may be a secret. The function that goes with it decides.
_IN_A_URL = re.compile(
    r"""://[^\s:/@"'`]{0,100}:(?!\d{1,5}[?,])(?P<value>(?:[^\s/"'`]|\b'\b){1,200})(?=@(?!sha256:))"""
)
_IN_A_CONNECTION = re.compile(
    r"""(?:://(?<!http://)(?<!https://)\S{0,300}?[?&]|;)(?i:password|pwd)=(?P<value>[^\s"'`&;]{1,200})"""
)
_OF_A_CONNECTION = re.compile(r"(?i)\b(?:server|host|source|database|dsn|driver|uid|user ?(?:id|name)?)=|://|jdbc:")
_IN_A_HEADER = re.compile(r"\b(?:Bearer|Basic) (?=\S{0,200}[\d=])(?P<value>[\w.~+/=-]{12,})", re.IGNORECASE)
_QUOTED = re.compile(rf"""{_LABEL}["']? ?[=:] ?["']{_NO_REFERENCE}(?![\s),;])(?P<value>[^"'\n]{{4,200}})(?=["'])""")
_ASSIGNED = re.compile(rf"""{_LABEL}=(?!=){_NO_REFERENCE}(?P<value>[^\s"'`&;]{{4,}})""")
# In prose, only what has a digit or a symbol is a secret: not "the password is invalid".
_TOLD = re.compile(
    rf"""{_LABEL}(?:["'*]{{0,2}} {{0,8}}[=:]\*{{0,2}}[ \t]{{0,8}}| is | was )["'`]?(?!\*){_NO_REFERENCE}"""
    r"(?!-[a-z_]*\})"  # It skips a shell's default, as in ${PASSWORD:-postgres}.
    r"""(?=[^\s"'(]{0,200}[\d!@#%^&*+])(?P<value>[^\s"'`(]{7,}[^\s"'`(.,;)])(?![^\s"'`.,;)])"""
)
_AFTER_A_WORD = re.compile(r"\b(?P<label>(?i:password|token|key)) (?=[a-zA-Z]{0,40}\d)(?P<value>[a-zA-Z\d]{10,})\b")

_LONG_VALUE = re.compile(
    rf"""(?:(?i:{_NAME})|{_VARIABLE})["']? ?[=:] ?["']?"""
    r"(?=[\w+/=-]{0,99}\d)(?=[\w+/=-]{0,99}[a-zA-Z])((?![\w+/=-]{0,99}[a-z]{7})[A-Za-z\d+/=-]{24,200})(?![\w.(])"
)
_REMOTE_LOGIN = re.compile(r"://[\w.-]{1,100}:(?=[^\s/@]{0,99}\d)([^\s/@${<%]{10,200})@(?!localhost)[\w-]+\.[a-z]")
_MADE_UP = re.compile(r"example|dummy|fake|sample|placeholder|x{5}|abcdef|123456|password", re.IGNORECASE)
_SECRET_FIELD = re.compile(r"(key|tokens?|secret|passwords?|webhook(_url)?|notify_urls)$", re.IGNORECASE)
_SECRET_VARIABLE = re.compile(r"(KEY|TOKEN|SECRET|PASSWORD)$")
_PLAIN_WORDS = re.compile(r"(?:[A-Z]?[a-z]+|[A-Z]+)(?:[ ._/-](?:[A-Z]?[a-z]+|[A-Z]+))*")


def secret_variables(environment: Mapping[str, str]) -> dict[str, str]:
    """Returns the variables whose names say that they are secret, except those that hold a path or a column's name."""
    return {
        name: value
        for name, value in environment.items()
        if value and _SECRET_VARIABLE.search(name.upper()) and not re.match(_PATH, value)
        if _looks_random(value) or not _OF_NO_SECRET.search(name.upper())
    }


def could_be_ordinary(secret: str) -> bool:
    """Returns whether ordinary text may hold this value by chance, as it may `postgres` or `changeme`."""
    is_plain = len(secret) < 8 or bool(_PLAIN_WORDS.fullmatch(secret)) or secret in "01234567890"
    return is_plain and len(secret) < 16


def secrets_in(config: object, is_secret: bool = False) -> Iterator[str]:
    """Yields the values, anywhere in parsed JSON, whose names say that they are secret and that are no plain word."""
    if isinstance(config, dict):
        for name, value in config.items():
            yield from secrets_in(value, is_secret or bool(_SECRET_FIELD.search(name)))
    elif isinstance(config, list):
        for value in config if is_secret else []:
            yield from secrets_in(value, is_secret)
    elif is_secret and isinstance(config, str) and not could_be_ordinary(config):
        yield config


class KeyLines:
    """Hides the body of a private key in a text that comes line by line, whatever stands before each line."""

    def __init__(self) -> None:
        self._patience = 0  # This many more lines may go by before we take it that no key follows.
        self._column: int | None = None  # The body began here on the line before.

    def __call__(self, text: str) -> str:
        if not (self._patience or _KEY_BEGINS.search(text)):
            return text
        parts = _LINE_BREAK.split(text)
        parts[::2] = map(self._of_line, parts[::2])
        return "".join(parts)

    def _of_line(self, line: str) -> str:
        begins = _KEY_BEGINS.search(line)
        if not (begins or self._patience):
            return line
        start = begins.end() if begins else 0
        end = line.find("-----END", start)
        body, rest = (line[start:], "") if end < 0 else (line[start:end], line[end:])
        hidden = self._without_base64(body)
        if rest:
            self._patience, self._column = 0, None
        else:
            self._patience = _LINES_OF_HEADERS if begins or hidden != body else self._patience - 1
        return line[:start] + hidden + rest

    def _without_base64(self, text: str) -> str:
        column, self._column = self._column, None
        least = _SHORTEST_FIRST_LINE if column is None else 0
        # A commit's id has letters of only one case.
        runs = (each for each in _BASE64.finditer(text) if not (each[0].islower() or each[0].isupper()))
        if first := next((each for each in runs if len(each[0]) >= least and _looks_random(each[0])), None):
            self._column = first.start()
            return _BASE64.sub(lambda found: blank() if _looks_random(found[0]) else found[0], text)
        # The body's last line may be too short to tell from a word, but it stands right under the others.
        if column is not None and (last := _LAST_OF_BASE64.match(text, column)):
            return text[:column] + blank() + text[last.end() :]
        return text


def without_keys(text: str) -> str:
    """Hides only what is known by its shape: keys, and passwords in URLs. Code that names a password stays as it is."""
    text = _KEYS.sub(blank, KeyLines()(text))
    return _hide(_IN_A_CONNECTION, _hide(_IN_A_URL, text, _is_login), _is_in_a_connection)


def scrub(text: str) -> str:
    """Hides keys, and the secrets that follow a label such as `password:`."""
    text = _hide(_IN_A_URL, without_keys(clean(text)), lambda _: True)
    text = _hide(_IN_A_HEADER, text, lambda found: _looks_random(found["value"]))
    text = _hide(_QUOTED, text, _is_quoted_secret)
    text = _hide(_ASSIGNED, text, _is_assigned_secret)
    for shape in (_TOLD, _AFTER_A_WORD):
        text = _hide(shape, text, _is_told_secret)
    return text


def without_long_secrets(output: str) -> str:
    """Hides keys and long secrets in a program's output, in which `token = "("` must stay readable."""
    return without_keys(_LONG_VALUE.sub(lambda match: match[0].replace(match[1], blank()), output))


def _hide(shape: re.Pattern[str], text: str, is_secret: Callable[[re.Match[str]], bool]) -> str:
    def hidden(found: re.Match[str]) -> str:
        if _PLACEHOLDER.fullmatch(found["value"]) or _PLACEHOLDER.fullmatch(_bare(found)) or not is_secret(found):
            return found[0]
        return found[0].removesuffix(found["value"]) + blank()

    return shape.sub(hidden, text)


def _bare(found: re.Match[str]) -> str:
    """Returns the value without the punctuation of the sentence or the call around it."""
    return found["value"].rstrip(".,:)}")


def _looks_random(value: str) -> bool:
    """Returns whether some part of the value is neither a word nor a name, such as `sha256` or `nextToken`."""
    return any(not _WORDS.fullmatch(part) for part in re.findall(r"[A-Za-z\d]{6,}", value))


def _is_login(found: re.Match[str]) -> bool:
    """Code and bug reports are full of web addresses with made-up logins. Any database's password counts."""
    is_of_the_web = found.string.endswith(("http", "https"), 0, found.start())
    return not (is_of_the_web and _PLAIN_WORDS.fullmatch(found["value"]) and len(found["value"]) < 16)


def _is_in_a_connection(found: re.Match[str]) -> bool:
    """Code has semicolons too, so another part of a connection string must be on the line."""
    before = found.string[max(found.start() - 300, 0) : found.end()].rpartition("\n")[2]
    after = found.string[found.end() : found.end() + 300].partition("\n")[0]
    return bool(_OF_A_CONNECTION.search(before + after))


def _is_quoted_secret(found: re.Match[str]) -> bool:
    label, value = found["label"], found["value"]
    if " " in value and label.lower() in value.lower():
        return False  # It is a message, such as "Password is required".
    return _is_token(label, value) or bool(_OF_A_CHOSEN_SECRET.search(label))


def _is_assigned_secret(found: re.Match[str]) -> bool:
    label, value = found["label"], _bare(found)
    is_chosen = bool(_OF_A_CHOSEN_SECRET.search(label))
    if label.isupper() and is_chosen:
        return True  # A shell takes the value as it stands.
    is_argument = value != found["value"] and found["value"][len(value)] in ",)" and value.isalpha()
    if is_argument or _NAME_IN_CODE.fullmatch(value):
        return False
    return is_chosen or _is_token(label, value)


def _is_told_secret(found: re.Match[str]) -> bool:
    label, value = found["label"], _bare(found)
    if _NAME_IN_CODE.fullmatch(value):
        return False
    return _is_token(label, value) or bool(_OF_A_CHOSEN_SECRET.search(label))


def _is_token(label: str, value: str) -> bool:
    """After a variable such as `GITEA_TOKEN`, any long value counts. After `token`, it must look generated."""
    if _OF_NO_SECRET.search(label):
        return False
    is_setting = label.isupper() and not _NAME_IN_CODE.fullmatch(value)
    is_word_and_number = bool(re.fullmatch(r"[A-Za-z]+\d{2,}", value))
    return _looks_random(value) or (len(value) >= 8 and (is_setting or is_word_and_number))


def holds_a_key(code: str) -> bool:
    """Returns whether code holds a real key. It flags less than `scrub`, since tests are full of made-up ones."""
    found = [match[0] for match in _KEYS.finditer(code)] + _LONG_VALUE.findall(code) + _REMOTE_LOGIN.findall(code)
    return any(len(set(key)) >= min(12, len(key) * 0.7) and not _MADE_UP.search(key) for key in found)
