"""The `council models` command."""

from typing import TYPE_CHECKING

from tenderhall.cli.common.help import Commands
from tenderhall.present.terminal import AsJson, show_json, show_table, tell

if TYPE_CHECKING:
    from tenderhall_base.wire.agents.chat_models import ChatModel

commands = Commands()


@commands.command()
def models(as_json: AsJson = False) -> None:
    """List the models that are set up. One that does not answer is passed over when it is called."""
    from tenderhall.api.council import CouncilClient
    from tenderhall.config import settings
    from tenderhall.council import hall_session, offline_session
    from tenderhall_base.redaction import scrub
    from tenderhall_base.wire.council import Catalogue

    loaded = settings.load()
    if (hall := CouncilClient.if_running(loaded)) and hall_session.own_models(hall, loaded, here=False) is None:
        found = hall.get("models", Catalogue)
    else:
        own = [each.model_copy(update={"url": scrub(each.url)}) for each in offline_session.models_of(loaded)]
        found = Catalogue(models=own, local_only=loaded.council_local_only)
    if as_json:
        return show_json(found)
    rows = []
    for each in found.models:
        flags = {"local": each.is_local, "strong": each.is_strong, "only by name": each.api == "agent"}
        marks = [mark for mark, holds in flags.items() if holds]
        # Ollama's usual address is listed whether or not it is installed.
        if each.api == "ollama" and not loaded.federation_url and (problem := _ollamas_problem(each)):
            marks.append(problem)
        price = "free" if each.is_free else f"${each.input_usd:g} in, ${each.output_usd:g} out"
        rows.append([each.name, each.model, each.url, price, f"{each.context_tokens:,}", ", ".join(marks)])
    show_table(["name", "model", "address", "a million tokens", "context", ""], rows)
    if found.local_only:
        tell("COUNCIL_LOCAL_ONLY is set, so only local models are used.")
    return tell(
        "To add one, install Ollama or Claude Code, or set COUNCIL_API and COUNCIL_MODEL, or ANTHROPIC_API_KEY."
    )


def _ollamas_problem(model: "ChatModel") -> str:
    import asyncio

    from tenderhall_base.errors import HallError
    from tenderhall_base.llm.ollama import Ollama, OllamaConfig

    try:
        digest = asyncio.run(Ollama(OllamaConfig(model.url, "", model.model, 0)).digest_of(model.model))
    except HallError:
        return "not answering"
    return f"needs `ollama pull {model.model}`" if digest is None else ""
