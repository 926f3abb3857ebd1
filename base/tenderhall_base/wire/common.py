"""Base classes and field types of the wire models."""

from typing import Annotated, Any, TypeVar

from pydantic import BaseModel, ConfigDict, Field, StringConstraints, ValidationError, model_validator

from tenderhall_base.errors import Invalid
from tenderhall_base.text import blanking_notice, clean, noting_blanks, tell_of_blanking

OPERATOR = "operator"
HALL = "hall"
BROADCAST = "all"
PEER = "peer:"  # A peer posts under its name with this in front, so no agent can be taken for it.
MAX_DEPTH = 16
NOT_BLANK = r"\S"
ONLY_ASCII = "^[!-~]*$"
MAX_NAME = 100
MAX_TEXT = 100_000

_NO_CONTROLS = r"^[^\x00-\x1f\x7f]*$"
_PATTERNS_IN_WORDS = {
    f"String should match pattern '{NOT_BLANK}'": "it must not be blank",
    f"String should match pattern '{ONLY_ASCII}'": "it must have no space, and no character outside ASCII",
    f"String should match pattern '{_NO_CONTROLS}'": "it must have no line break, tab or other control character",
}

Body = TypeVar("Body", bound=BaseModel)

Name = Annotated[str, StringConstraints(strip_whitespace=True, max_length=MAX_NAME, pattern=_NO_CONTROLS)]
Line = Annotated[str, Field(max_length=2_000)]
Text = Annotated[str, Field(max_length=MAX_TEXT)]
Evidence = Annotated[str, StringConstraints(strip_whitespace=True, min_length=1, max_length=MAX_TEXT)]
Dollars = Annotated[float, Field(ge=0, le=1e6, allow_inf_nan=False)]
Count = Annotated[int, Field(ge=0, le=2**53)]
Version = Annotated[str, Field(description="Pass it as `seen`, and the write is refused if this has changed since.")]


class Model(BaseModel):
    # Each process uses few of these models, so building them on first use shortens its start.
    model_config = ConfigDict(validate_by_name=True, serialize_by_alias=True, defer_build=True)


class Request(Model):
    """Input from outside: its text is made safe before any field is read."""

    @model_validator(mode="before")
    @classmethod
    def _clean_text(cls, data: Any) -> Any:
        return _cleaned(data)


class Receipt(Model):
    status: str
    id: str
    notice: str = Field(
        default_factory=blanking_notice,
        exclude_if=lambda notice: not notice,
        description="Present if a secret was blanked out of what was sent.",
    )


class Done(Model):
    status: str


class Page(Model):
    next: str | None = Field(default=None, description="Pass as `cursor` to get the next page.")


def is_agent_name(name: str) -> bool:
    return name.casefold() not in ("", OPERATOR, HALL, BROADCAST, "board") and not name.casefold().startswith(PEER)


def _cleaned(value: Any, depth: int = 0) -> Any:
    if depth > MAX_DEPTH:
        raise ValueError(f"JSON is nested more than {MAX_DEPTH} levels deep")
    match value:
        case str():
            return clean(value)
        case list():
            return [_cleaned(item, depth + 1) for item in value]
        case dict():
            return {clean(key): _cleaned(item, depth + 1) for key, item in value.items()}
    return value


def describe(problems: ValidationError | list[dict[str, Any]]) -> str:
    """Returns one readable line for pydantic's errors, whether raised here or received as a 422."""
    rows: list[Any] = problems.errors() if isinstance(problems, ValidationError) else problems
    parts = []
    for row in rows:
        field = ".".join(str(step) for step in row["loc"] if step not in ("body", "query"))
        parts.append(f"{field}: {message_of(row)}" if field else message_of(row))
    return "; ".join(parts)


def message_of(row: dict[str, Any]) -> str:
    message: str = row["msg"].removeprefix("Value error, ")
    return _PATTERNS_IN_WORDS.get(message, message)


def valid(model: type[Body], /, **fields: Any) -> Body:
    try:
        with noting_blanks():
            body, was_blanked = model.model_validate(fields), blanking_notice()
    except ValidationError as error:
        raise Invalid(describe(error)) from None
    if was_blanked:  # The hall will never see that secret, so it cannot tell the writer.
        tell_of_blanking()
    return body
