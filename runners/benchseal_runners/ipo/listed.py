"""Inputs that a problem lists as JSON, as MBPP+ does. JSON has no tuples, sets or complex numbers.

The arguments that the problem's asserts pass, in the same places, show which were meant.
"""

import json
from collections.abc import Sequence
from contextlib import suppress
from typing import Any

from benchseal.protocols.ipo.values import NotData, read, write_arguments


def listed_input(text: str, examples: Sequence[Sequence[Any]]) -> str:
    """Convert JSON arguments to Python's, with the types that the examples have.

    Raises `NotData` for arguments that cannot be written down.
    """
    try:
        given = enumerate(json.loads(text))
        return write_arguments([_restored(value, _column(examples, place)) for place, value in given], {})
    except (ValueError, TypeError, RecursionError) as error:
        raise NotData(str(error)) from None


def _column(rows: Sequence[Sequence[Any]], place: int) -> list[Any]:
    return [row[place] for row in rows if place < len(row)]


def _restored(value: Any, examples: Sequence[Any]) -> Any:
    if isinstance(value, list):
        return _collection(value, [item for item in examples if isinstance(item, list | tuple | set)])
    if isinstance(value, dict):
        pairs = [pair for item in examples if isinstance(item, dict) for pair in item.items()]
        keys, values = _column(pairs, 0), _column(pairs, 1)
        return {_restored(key, keys): _restored(item, values) for key, item in value.items()}
    if isinstance(value, str) and examples and all(type(item) in (int, float, complex) for item in examples):
        with suppress(NotData):
            return number if type(number := read(value)) in (int, float, complex) else value
    return value


def _collection(value: list[Any], examples: Sequence[Any]) -> Any:
    ordered = [item for item in examples if not isinstance(item, set)]
    every = [inner for item in examples for inner in item]
    items = []
    for place, item in enumerate(value):
        # A record such as `(name, [marks])` has a type for each place; a sequence has one for all.
        alike = [inner for inner in _column(ordered, place) if isinstance(inner, list | tuple | set | dict)]
        nested = alike or [inner for inner in every if isinstance(inner, list | tuple | set | dict)]
        # What is nested deeper than in any example is taken to be like its parent.
        items.append(_restored(item, (nested or ordered) if isinstance(item, list) else alike or every))
    if examples and not ordered:
        with suppress(TypeError):
            return set(items)
    return tuple(items) if ordered and isinstance(ordered[0], tuple) else items
