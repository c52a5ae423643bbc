"""Says when one line may leave another without effect. Anywhere else, that is a slip."""

from collections.abc import Iterable

from lipschitz.config.syntax import Origin
from lipschitz.errors import InputError


def may_override(winner: Origin, loser: Origin) -> bool:
    """Whether it is in order that `winner` leaves `loser` without effect.

    The command line overrides every line, and a file overrides the files that it includes. The
    lines of a shipped file that is included are only suggestions.
    """
    if winner.is_on_command_line or loser.is_suggestion:
        return True
    return any(winner.path == include.path for include in loser.includes if include.path)


def require_deliberate(loser: Origin, winners: Iterable[Origin], why: str) -> None:
    """Checks that a line which has no effect was overridden on purpose.

    Args:
        loser: The line.
        winners: The lines that have taken its effect away.
        why: What to tell the user if none of them may do that.
    """
    others = [winner for winner in dict.fromkeys(winners) if winner != loser]
    if loser.is_suggestion or any(may_override(winner, loser) for winner in others):
        return
    message = f"{loser}: this line has no effect, since {why}."
    if others:
        lines = "; ".join(winner.quoted for winner in others[:3])
        raise InputError(f"{message} See {lines}\n{_fix(loser, others[0])}")
    raise InputError(f"{message} Remove it.")


def _fix(loser: Origin, winner: Origin) -> str:
    for include in winner.includes:
        if include.path == loser.path and include.line > loser.line:
            return f"To keep it, move it below the include in line {include.line}."
    if loser.includes and winner.path != loser.path:
        return (
            "A file overrides only the files that it includes. Write the value that you want in "
            f"{loser.includes[-1].path or 'a binding'}, below the includes."
        )
    return "Remove or change one of them."
