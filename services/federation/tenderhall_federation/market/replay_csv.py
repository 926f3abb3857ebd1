"""A reader for tables of `task_id,lane,model,resolved,cost_usd`, as programs and spreadsheets save them."""

import csv
import io
import math
import re
import unicodedata
from collections.abc import Iterator
from pathlib import Path

from tenderhall_base.errors import Invalid
from tenderhall_base.files_and_disk import read_text
from tenderhall_base.wire.tenders import DEFAULT_LANE
from tenderhall_federation.market.estimates import Result
from tenderhall_federation.market.replay import Task

_COLUMNS = ("task_id", "lane", "model", "resolved", "cost_usd")
_DELIMITERS = ",;\t|"
_LINES_BEFORE_HEADER = 20
_YES, _NO = {"1", "1.0", "1,0", "true", "yes", "y", "t"}, {"0", "0.0", "0,0", "false", "no", "n", "f"}
_UNKNOWN = {"", "-", "na", "n/a", "#n/a", "nan", "null", "none", "unknown"}


def read_tasks(path: Path) -> list[Task]:
    """Returns the tasks in an order that does not depend on the file's, so that sorting it changes no figure."""
    lanes: dict[str, str] = {}
    results: dict[str, dict[str, Result]] = {}
    spellings: dict[str, str] = {}
    for line, delimiter, (task, lane, model, resolved, cost) in _rows(path):
        try:
            if not (task and model):
                raise Invalid("task_id and model must not be empty")
            lane, model = lane.casefold() or DEFAULT_LANE, spellings.setdefault(model.casefold(), model)
            if lanes.setdefault(task, lane) != lane:
                raise Invalid(f"the task {task} is in the lane {lane} here, but in {lanes[task]} above")
            result = Result(_resolved(resolved), _dollars(cost, delimiter))
            if results.setdefault(task, {}).setdefault(model, result) != result:
                raise Invalid(f"{model} has another result for {task} above; give each run a task_id of its own")
        except Invalid as error:
            raise Invalid(f"{path}, line {line}: {error}") from None
    if not results:
        raise Invalid(f"{path} has no rows below its header")
    if all(result.usd is None for row in results.values() for result in row.values()):
        raise Invalid(f"{path} has no cost at all in cost_usd")
    return [Task(lanes[task], dict(sorted(results[task].items()))) for task in sorted(results)]


def _rows(path: Path) -> Iterator[tuple[int, str, list[str]]]:
    lines = unicodedata.normalize("NFKC", read_text(path)).split("\n")
    start, delimiter, header = _header(path, lines)
    if twice := [name for name in _COLUMNS if header.count(name) > 1]:
        raise Invalid(f"{path}, line {start + 1}: the column {twice[0]} appears twice")
    positions = [header.index(name) for name in _COLUMNS]
    reader = csv.reader(io.StringIO("\n".join(lines[start + 1 :])), delimiter=delimiter, skipinitialspace=True)
    try:
        for row in reader:
            line, cells = start + 1 + reader.line_num, [cell.strip() for cell in row]
            if not any(cells) or cells[0].startswith(("# ", "```")) or _names(cells) == header:
                continue
            if any(cells[len(header) :]) or len(cells) <= max(positions[:-1]):
                raise Invalid(f"{path}, line {line}: it has {len(cells)} columns, but the header has {len(header)}")
            yield line, delimiter, [cells[at] if at < len(cells) else "" for at in positions]
    except csv.Error as error:
        raise Invalid(f"{path}, line {start + 1 + reader.line_num}: {error}; is a quote left open?") from error


def _header(path: Path, lines: list[str]) -> tuple[int, str, list[str]]:
    candidates = [
        (number, delimiter, _names(line.split(delimiter)))
        for number, line in enumerate(lines[:_LINES_BEFORE_HEADER])
        for delimiter in _DELIMITERS
    ]
    best = max(candidates, key=lambda candidate: len(set(candidate[2]) & set(_COLUMNS)))
    if missing := [name for name in _COLUMNS if name not in best[2]]:
        raise Invalid(f"{path} needs a header of {','.join(_COLUMNS)}; it lacks {', '.join(missing)}")
    return best


def _names(cells: list[str]) -> list[str]:
    return ["_".join(re.findall(r"[^\W_]+", cell.casefold())) for cell in cells]


def _resolved(text: str) -> bool:
    if text.casefold() not in _YES | _NO:
        raise Invalid(f"resolved must be 1 or 0, or true or false, not {text!r}")
    return text.casefold() in _YES


def _dollars(text: str, delimiter: str) -> float | None:
    if text.casefold() in _UNKNOWN:
        return None
    number = re.sub(r"(?i)usd|us\$|[$\s']", "", text)
    if re.fullmatch(r"\d{1,3}(,\d{3})+\.\d*", number):
        number = number.replace(",", "")
    elif re.fullmatch(r"\d{1,3}(\.\d{3})+,\d*", number):
        number = number.replace(".", "")
    elif delimiter != ";" and re.fullmatch(r"[1-9]\d{0,2},\d{3}", number):
        raise Invalid(f"the comma in the cost {text!r} could mark decimals or thousands; write it with a point")
    try:
        usd = float(number.replace(",", "."))
    except ValueError:
        usd = math.nan
    if not 0 <= usd < 1e9:
        raise Invalid(f"cost_usd must be a number of dollars, 0 or more, or blank if unknown, not {text!r}")
    return usd
