"""New inputs from real ones. They keep the types, sizes and plain rules that all the real ones share."""

from collections.abc import Iterator, Sequence
from contextlib import suppress
from itertools import product
from random import Random
from typing import Any

from benchseal.protocols.ipo.values import NotData, read_arguments, write_arguments

TRIES_PER_INPUT = 10


def synthesise(real: Sequence[str], seed: str, wanted: int) -> Iterator[str]:
    """Yield up to `wanted` inputs that differ from each other and from the real ones."""
    chance, seen = Random(seed), set(real)
    calls = [read_arguments(arguments) for arguments in real]
    rows = [[*positional, *named.values()] for positional, named in calls]
    limit = len(seen) + wanted
    for _ in range(TRIES_PER_INPUT * wanted if rows else 0):
        chosen = chance.randrange(len(rows))
        (positional, named), row = calls[chosen], rows[chosen]
        with suppress(NotData):
            varied = _arguments(row, [other for other in rows if len(other) == len(row)], chance)
            by_name = dict(zip(named, varied[len(positional) :], strict=True))
            if (arguments := write_arguments(varied[: len(positional)], by_name)) not in seen:
                seen.add(arguments)
                yield arguments
        if len(seen) == limit:
            return


def _arguments(row: list[Any], rows: list[list[Any]], chance: Random) -> list[Any]:
    """An argument that always gives another's length goes on doing so."""
    varied = _some_varied(row, [[other[place] for other in rows] for place in range(len(row))], chance)
    for count, counted in product(range(len(row)), repeat=2):
        if all(type(other[count]) is int and other[count] == _length(other[counted]) for other in rows):
            varied[count] = len(varied[counted])
    return varied


def _length(value: object) -> int | None:
    return len(value) if isinstance(value, list | tuple | str) else None


def _some_varied(values: Sequence[Any], peers: Sequence[Sequence[Any]], chance: Random) -> list[Any]:
    surely = chance.randrange(len(values)) if values else None
    return [
        _varied(value, peers[place], chance) if place == surely or chance.random() < 0.3 else value
        for place, value in enumerate(values)
    ]


def _varied(value: Any, peers: Sequence[Any], chance: Random) -> Any:
    """`peers` are the real values in the same place, this one among them."""
    kind = type(value)
    peers = [peer for peer in peers if type(peer) is kind]
    if kind is bool:
        return not value
    if kind is int or kind is float:
        return _number(value, peers, chance)
    if kind is str:
        return _text(value, peers, chance)
    if kind is list or kind is tuple:
        return kind(_sequence(value, peers, chance))
    if kind is set:
        # The order of a set of strings differs from process to process.
        return set(_sequence(sorted(value, key=repr), [sorted(peer, key=repr) for peer in peers], chance))
    if kind is dict:
        held = [item for peer in peers for item in peer.values()]
        return dict(zip(value, _some_varied(list(value.values()), [held] * len(value), chance), strict=True))
    return chance.choice(peers)


def _number(value: Any, peers: Sequence[Any], chance: Random) -> Any:
    """Near the real ones, so that no work that steps cannot count grows much; and never of a new sign."""
    step = chance.choice((-5, -3, -2, -1, 1, 2, 3, 5))
    number = chance.choice((value, *peers)) + (step if isinstance(value, int) else step / 4)
    lowest = min(peers)
    if (number <= 0 < lowest) or (number < 0 <= lowest):
        return value + abs(step)
    return round(number, 6)


def _text(value: str, peers: Sequence[str], chance: Random) -> str:
    if " " in value.strip():
        return " ".join(_edited(value.split(" "), [word for peer in peers for word in peer.split()], chance))
    letters = list("".join(peers))
    return "".join(_edited(list(value), letters, chance, resize=max(map(len, peers)) > 1))


def _sequence(value: Sequence[Any], peers: Sequence[Sequence[Any]], chance: Random) -> list[Any]:
    pool = [item for peer in peers for item in peer]
    if len(peers) > 1 and len({len(peer) for peer in peers}) == 1:
        columns = [[peer[place] for peer in peers] for place in range(len(value))]
        items = _some_varied(value, columns, chance)
    else:
        items = _edited(_some_varied(value, [pool] * len(value), chance), pool, chance)
    plain = {type(item) for item in pool} in ({int}, {float}, {str})
    return sorted(items) if plain and all(list(peer) == sorted(peer) for peer in peers) else items


def _edited(items: list[Any], pool: Sequence[Any], chance: Random, *, resize: bool = True) -> list[Any]:
    """With one item replaced, added, dropped or moved."""
    if not pool:
        return items
    edit = chance.choice(("replace", "add", "drop", "move")) if resize else "replace"
    place = chance.randrange(len(items) + 1)
    if edit == "add" or not items:
        items.insert(place, chance.choice(pool))
    elif edit == "replace" or len(items) == 1:
        items[place - 1] = chance.choice(pool)
    elif edit == "drop":
        del items[place - 1]
    else:
        items.insert(chance.randrange(len(items)), items.pop(place - 1))
    return items
