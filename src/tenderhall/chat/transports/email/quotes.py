"""What a mail's writer has written, without what is quoted or forwarded, and without a signature.

The rules go by layout where they can, so that they hold in any language. Only a mail's first line can be a command,
so a quote that they miss below it is at worst a part of that command's text.
"""

import re

from tenderhall.chat.message_split import fence_after

_LONGEST_MARKER = 400
_FULL_LINE = range(55, 81)  # A line of this length may have been wrapped.
_TIME = re.compile(r"\b\d{1,2}[:.h]\d\d\b|(?<![\da-z])20\d\d(?![\d@])|\d[/.]\d\d?[/.]\d\d")
_ORDER = re.compile(r"!|[\w.-]+:\s")
_ADDRESS = re.compile(r"\w@\w")
_RULE = re.compile(r"[-_=]{8,}|-{2,}\s?[^-\s].*-{2,}")
_FIELD = re.compile(r"\*{0,2}([^\W\d][\w -]{0,20}?)\s?[:\uff1a]\*{0,2}(?!//)")
_FROM = re.compile(
    r"From|Von|De|Da|Van|Från|Fra|Od|От|Від|Lähettäjä|Feladó|Kimden|Από|מאת|من|发件人|寄件者|差出人|보낸 ?사람"
)
_SENT_FROM = re.compile(
    r"(?:Sent (?:from|with|via)|Get Outlook|Von meinem|Gesendet (?:von|mit)|Envoyé (?:de|depuis)|Enviado d\w+"
    r"|Inviato da|Verzonden (?:van\w*|met)|Verstuurd vanaf|Skickat från|Sendt fra|Wysłane z|Отправлено) .{1,70}"
    r"|iPhoneから送信|发自我的.{1,20}"
)


def own_text(text: str) -> tuple[str, bool]:
    """Returns the writer's own text, and whether anything quoted or forwarded was left out."""
    lines = [line.rstrip() for line in text.split("\n")]
    kept: list[str] = []
    fence, has_quote, last_quoted = "", False, -2
    openings = {n for n, line in enumerate(lines) if line.lstrip().startswith("```")}
    openings.discard(max(openings, default=0))  # Nothing would close the last, so it would take the quote in.
    for n, line in enumerate(lines):
        if fence or n in openings:
            fence = fence_after(f"{fence}\n{line}")
            kept.append(line)
        elif line.lstrip().startswith(">") or (line and last_quoted == n - 1 and _may_spill(lines[n - 1], kept)):
            if last_quoted != n - 1:
                _drop_introduction(kept, is_first=not has_quote)
                kept.append("")
            has_quote, last_quoted = True, n
        elif line == "--":
            has_quote |= any(each.startswith(">") or _FROM.match(each) for each in lines[n:])
            break
        elif _begins_old_mail(lines[n : n + 8]):
            _drop_introduction(kept, is_first=not has_quote)
            has_quote = True
            break
        elif count := _unmarked_attribution(lines, n):
            del kept[len(kept) - count + 1 :]
            has_quote = True
            break
        else:
            kept.append(line)
    own = re.sub(r"\n{4,}", "\n\n\n", "\n".join(kept)).strip()
    first, _, below = own.partition("\n")
    if has_quote and _SENT_FROM.fullmatch(first):  # An answer below the quote is below the signature too.
        own = below.strip()
    above, _, last = own.rpartition("\n")
    return above.strip() if _SENT_FROM.fullmatch(last) else own, has_quote


def _may_spill(quoted: str, kept: list[str]) -> bool:
    """Some programs wrap a quoted line and do not mark its rest. Below a command, that does no harm."""
    return len(quoted) in _FULL_LINE and not any(map(_ORDER.match, kept))


def _begins_old_mail(lines: list[str]) -> bool:
    """Returns whether the lines begin with a copy of a mail's headers, or with a rule that announces one."""
    first = lines[0].strip()
    if len(first) > _LONGEST_MARKER:
        return False
    is_rule, field = _RULE.fullmatch(first), _FIELD.match(first)
    if not (is_rule or field):
        return False
    following = "\n".join(lines[1:]).strip("\n") if is_rule else "\n".join(lines)
    block = following.partition("\n\n")[0]
    fields = [found[1] for line in block.split("\n") if (found := _FIELD.match(line.strip()))]
    is_dated = bool(_ADDRESS.search(block) and _TIME.search(block))
    if is_rule:
        is_titled = bool(re.search(r"forwarded|original (?:message|e?-?mail)|wrote", first, re.IGNORECASE))
        return is_titled or (len(fields) >= 2 and (is_dated or any(map(_FROM.fullmatch, fields))))
    if _FROM.fullmatch(fields[0]):
        return len(fields) >= 3 or (len(fields) == 2 and bool(_ADDRESS.search(first)))
    # In another language, the sender's address comes first. A task's first line, or YAML, has no capital there.
    return len(fields) >= 4 and is_dated and bool(_ADDRESS.search(first)) and not fields[0].islower()


def _attribution(lines: list[str]) -> int:
    """Returns how many of the last lines say who wrote a quote and when, as in `On DATE, NAME wrote:`."""
    for count in range(1, min(len(lines), 3) + 1):
        text = " ".join(lines[-count:])
        if not lines[-count] or len(text) > _LONGEST_MARKER or _ORDER.match(text) or text[-1] not in ":\uff1a":
            return 0
        if _TIME.search(text):
            return count
    return 0


def _unmarked_attribution(lines: list[str], n: int) -> int:
    """Returns the length of an attribution that ends at this line, if the old mail follows with no quote marks."""
    count = _attribution(lines[max(0, n - 2) : n + 1])
    if not count or not re.search(r"<\s*\S+@\S+\s*>|\bwrote:$", " ".join(lines[n - count + 1 : n + 1])):
        return 0
    following = next((line for line in lines[n + 1 : n + 5] if line), "")
    return 0 if following.lstrip().startswith(">") else count


def _drop_introduction(kept: list[str], *, is_first: bool) -> None:
    """Drops the last lines if they only introduce the quote, as `Begin forwarded message:` does."""
    end = len(kept)
    while end and not kept[end - 1]:
        end -= 1
    last = kept[end - 1] if end else ""
    count = _attribution(kept[max(0, end - 3) : end])
    is_short = last.endswith(":") and len(last) < 80 and not _ORDER.match(last)
    is_apart = end < 2 or not kept[end - 2]
    if not count and is_short and (last.endswith("wrote:") or (is_first and is_apart and len(last.split()) > 1)):
        count = 1
    if count:
        del kept[end - count :]
