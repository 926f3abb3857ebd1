"""The end of a blind trial, which reveals which arm was the trip and which the plain prompt."""

from pathlib import Path

from tenderhall.cli.council.arguments import council, session_id
from tenderhall.council import trial_and_trip_folders
from tenderhall.present.terminal import show_result
from tenderhall_base.errors import NotFound
from tenderhall_base.wire.common import valid
from tenderhall_base.wire.council import Reveal


def reveal(trial: Path, preferred: str, as_json: bool = False) -> None:
    request = valid(Reveal, preferred=preferred.lower() if preferred.lower() == "tie" else preferred.upper())
    if len(trial.parts) > 1 and not trial.is_dir():
        raise NotFound(f"there is no folder {trial}")
    session, key = trial_and_trip_folders.read_key(trial) if trial.is_dir() else (session_id(str(trial)), {})
    if session:
        hall = council()
        key = hall.session(hall.act(session, "reveal", request).id).key
    elif request.preferred:
        trial_and_trip_folders.note_preference(trial, request.preferred)
    arms = (f"{arm}: {side}" + (" (you preferred it)" if arm == request.preferred else "") for arm, side in key.items())
    show_result(as_json, {"key": key, "preferred": request.preferred}, "\n".join(arms))
