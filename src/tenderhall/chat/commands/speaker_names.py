"""The names by which a voice or a model is called in chat."""

from tenderhall.chat.commands.call import Call
from tenderhall_base.errors import NotFound
from tenderhall_base.wire.agents.chat_models import ChatModel
from tenderhall_base.wire.council import Library

# This is agent-factory's name for the model that you run yourself.
_OWN_MODEL = "beast"


def is_free(model: ChatModel) -> bool:
    return model.is_free and model.api != "agent"


def speakers(call: Call) -> list[str]:
    """Returns the names for which `!NAME: question` is a command."""
    library = call.hall.council.get("library", Library)
    voices = [each.name for each in (*library.personas, *library.advisors)]
    return [*voices, *(each.name.lower() for each in call.hall.models()), _OWN_MODEL]


def spelled(call: Call, seat: str) -> str:
    """Returns a seat, NAME or NAME@MODEL, with `beast` replaced by a model that the hall knows."""
    voice, at, name = seat.rpartition("@")
    if name != _OWN_MODEL:
        return seat
    models = call.hall.models()
    fitting = [each for each in models if each.name == _OWN_MODEL] or [each for each in models if is_free(each)]
    if not fitting:
        raise NotFound(
            f"`{_OWN_MODEL}` is a free model of your own, and none is set up; see `tenderhall council models`"
        )
    return voice + at + fitting[0].name
