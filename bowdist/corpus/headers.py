"""Which of a table's columns holds the paths, the labels, the splits and the groups."""

from collections.abc import Sequence

from bowdist.corpus.images import Hints
from bowdist.corpus.names import COLUMNS, rank_of
from bowdist.errors import InputError


def given_columns(hints: Hints) -> dict[str, str]:
    """Return the column that the user has named for each role."""
    given = {}
    for text in hints.columns:
        role, _, name = map(str.strip, text.partition("="))
        if role not in COLUMNS or not name:
            raise InputError(
                f"--column takes path=NAME, label=NAME, split=NAME or group=NAME, not {text!r}"
            )
        given[role] = name
    return given


def candidates(names: Sequence[str], role: str, hints: Hints) -> tuple[int, list[str]]:
    """Return the best rank that any column has for a role, and the columns of that rank."""
    given = {role: it.lower() for role, it in given_columns(hints).items()}
    if role in given:
        return 0, [it for it in names if it.lower() == given[role]]
    ranks = [None if it.lower() in given.values() else rank_of(it, role) for it in names]
    best = min((it for it in ranks if it is not None), default=len(COLUMNS[role]))
    return best, [name for name, rank in zip(names, ranks, strict=True) if rank == best]


def choose_column(names: Sequence[str], role: str, hints: Hints) -> str | None:
    _, found = candidates(names, role, hints)
    if not found and (given := given_columns(hints).get(role)):
        raise InputError(f"there is no column {given!r} among {quoted(names)}")
    if len({it.lower() for it in found}) < len(found):
        raise InputError(f"two columns are named {found[0].lower()!r}")
    if len(found) > 1:
        raise InputError(
            f"the {role} may be {quoted(found, 'or')}: --column {role}=NAME says which"
        )
    return next(iter(found), None)


def group_column(names: Sequence[str], hints: Hints) -> str | None:
    is_ignored = hints.ignore_groups or hints.group_pattern is not None
    return None if is_ignored else choose_column(names, "group", hints)


def quoted(names: Sequence[str], last: str = "and", most: int = 12) -> str:
    shown = [repr(it[:60]) for it in names[:most]]
    *others, final = shown + [f"{len(names) - most:,} more"] * (len(names) > most) or ["none"]
    return f"{', '.join(others)} {last} {final}" if others else final
