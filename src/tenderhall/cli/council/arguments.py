"""Arguments that the council's commands share."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from typer import Argument, Option

if TYPE_CHECKING:
    from tenderhall.api.council import CouncilClient


def session_id(given: str) -> str:
    return f"COUNCIL-{given}" if given.isdigit() else given.upper()


def names(given: list[str] | None) -> list[str]:
    """Returns the names in an option, which may be repeated or hold several names with commas."""
    return [name.strip() for each in given or [] for name in each.split(",") if name.strip()]


def council() -> "CouncilClient":
    from tenderhall.api.council import CouncilClient
    from tenderhall.config import settings
    from tenderhall.config.location import locate

    return CouncilClient(locate(settings.load()))


SessionId = Annotated[str, Argument(metavar="ID", parser=session_id, help="COUNCIL-n, or only n.")]
Members = Annotated[
    list[str] | None,
    Option("--member", "-m", metavar="NAME[@MODEL]", help="A persona, advisor, frame, agent or model. Repeat it."),
]
Red = Annotated[
    str,
    Option(metavar="NAME", help="The Red Team; by default, the first member marked as an adversary, or else the last."),
]
Examiner = Annotated[str, Option("--examiner", "--socratic", metavar="NAME", help="Questions the openings.")]
Rounds = Annotated[int | None, Option(help="How many rounds of rebuttals, or of the step that repeats.")]
Dose = Annotated[str, Option(help="micro, light, standard or heroic.")]
Files = Annotated[list[Path] | None, Option("--file", metavar="PATH", help="A file or folder to examine. Repeat it.")]
Repo = Annotated[Path | None, Option(help="A git repository to examine.")]
ModelName = Annotated[str, Option("--model", help="Forces a model, or an agent, on every turn.")]
Hard = Annotated[bool, Option("--hard", help="It needs a strong model.")]
LocalOnly = Annotated[bool, Option("--local-only", help="Nothing leaves this machine.")]
Budget = Annotated[float | None, Option(metavar="USD", help="For the whole session; by default, COUNCIL_BUDGET_USD.")]
ChannelName = Annotated[str, Option("--channel", help="Each has its own conversation, seats and model.")]
Lane = Annotated[str, Option(help="Decides whether the trio mandate applies.")]
Preview = Annotated[bool, Option("--preview", help="Show who would sit and which model would speak, and call none.")]
Paste = Annotated[bool, Option("--print", help="Print it as one prompt to paste, and call no model.")]
Here = Annotated[bool, Option("--here", help="Make the calls from this command, with its settings.")]
