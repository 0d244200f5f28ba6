"""Values as data: one way to write them, a reader that runs nothing, and what counts as the same.

The sandbox's worker loads this module too, so it needs only the standard library of Python 3.10.
"""

import ast
import cmath
import math
import warnings
from _thread import allocate_lock
from collections import Counter, OrderedDict, defaultdict, deque
from collections.abc import Callable, Iterable, Mapping
from contextlib import suppress
from functools import partial
from typing import Any
from unicodedata import ucd_3_2_0

MAX_CHARACTERS = 20_000
"""Of a written value. An answer may be longer, since people space and indent theirs."""
MAX_READ_CHARACTERS = 100_000
MAX_DEPTH = 40
MAX_INT_BITS = 14_000
"""Python converts no integer of over 4,300 digits."""
TOLERANCE = 1e-9

_TYPES = {kind.__name__: kind for kind in (bool, bytes, complex, dict, float, int, list, set, str, tuple)}
_CONSTANTS = {**_TYPES, "inf": math.inf, "nan": math.nan}
_COLLECTION = (list, tuple, set)
_CONSTRUCTORS: dict[str, tuple[Callable[..., Any], tuple[tuple[type, ...], ...]]] = {
    "set": (set, (_COLLECTION,)),
    "frozenset": (frozenset, (_COLLECTION,)),
    "deque": (deque, (_COLLECTION, (int,))),
    "Counter": (Counter, ((dict,),)),
    "OrderedDict": (OrderedDict, ((dict, list),)),
    "defaultdict": (defaultdict, ((type, type(None)), (dict,))),
    "bytearray": (bytearray, ((bytes,),)),
    "range": (range, ((int,), (int,), (int,))),
    "complex": (complex, ((int, float), (int, float))),
    "float": (float, ((str,),)),
}
"""Each takes only arguments with which it computes nothing, and makes nothing larger than its text."""
NAMES: Mapping[str, Any] = {**_CONSTANTS, **{name: make for name, (make, _) in _CONSTRUCTORS.items()}}
"""All that a written value refers to."""

_MAPPINGS = (dict, Counter, defaultdict, OrderedDict)
_FILE = "<benchseal value>"
_PARSING = allocate_lock()
"""In some releases of Python 3.11, two threads that build syntax trees at once can raise `SystemError`."""

# An answer such as '\d' is valid, and the compiler's remark on it is of no use to a trainer's log.
warnings.filterwarnings("ignore", module=_FILE)


class NotData(ValueError):
    """A value that cannot be written down, or a text that is no value."""


def write(value: object) -> str:
    """Write a value as Python source that is the same under every hash seed and version of Python."""
    return _Writer().limited(lambda writer: writer.value(value, 0))


def write_arguments(positional: Iterable[object], named: Mapping[str, object]) -> str:
    """Write arguments as they stand between the brackets of a call."""

    def parts(writer: _Writer) -> str:
        written = [writer.value(value, 0) for value in positional]
        return ", ".join([*written, *(f"{name}={writer.value(value, 0)}" for name, value in named.items())])

    if not all(name.isidentifier() for name in named):
        raise NotData("the name of an argument is no identifier")
    return _Writer().limited(parts)


class _Writer:
    def __init__(self) -> None:
        self.room = MAX_CHARACTERS

    def limited(self, make: Callable[["_Writer"], str]) -> str:
        text = make(self)
        self.room = MAX_CHARACTERS
        self.spend(len(text))
        return text

    def spend(self, characters: int) -> None:
        self.room -= characters
        if self.room < 0:
            raise NotData(f"it is longer than {MAX_CHARACTERS:,} characters")

    def value(self, value: Any, depth: int) -> str:
        kind = type(value)
        self.spend(1 + (len(value) if kind is str or kind is bytes or kind is bytearray else 0))
        if depth > MAX_DEPTH:
            raise NotData(f"it is nested deeper than {MAX_DEPTH} levels")
        if kind is int and value.bit_length() > MAX_INT_BITS:
            raise NotData(f"it is an integer of more than {MAX_INT_BITS:,} bits")
        if kind is int or kind is bool or value is None:
            return repr(value)
        if kind is str:
            return _string(value)
        if kind is float:
            return _float(value)
        if kind is list or kind is tuple or kind is set or kind is frozenset or kind is deque:
            return _collection(value, [self.value(item, depth + 1) for item in value])
        if any(kind is mapping for mapping in _MAPPINGS):
            pairs = (f"{self.value(k, depth + 1)}: {self.value(v, depth + 1)}" for k, v in value.items())
            return _mapping(value, "{" + ", ".join(pairs) + "}")
        if kind is complex:
            return _complex(value)
        if kind is range:
            return f"range{self.value((value.start, value.stop, value.step), depth + 1)}"
        if kind is bytes or kind is bytearray:
            return repr(value)
        if name := _type_name(value):
            return name
        raise NotData(f"it holds an object of type {kind.__name__}")


def _type_name(value: object) -> str | None:
    return next((name for name, kind in _TYPES.items() if kind is value), None)


def _string(value: str) -> str:
    if value.isascii():
        return repr(value)
    # What `repr` escapes changes with Python's Unicode tables. The table of Unicode 3.2 never does.
    return "".join(
        ascii(char)[1:-1] if not char.isascii() and ucd_3_2_0.category(char)[0] in "CZ" else char
        for char in repr(value)
    )


def _float(value: float) -> str:
    return repr(value) if math.isfinite(value) else f"float('{value}')"


def _complex(value: complex) -> str:
    # `-1j` reads back with a real part of -0.0, which changes its phase.
    with suppress(ValueError):
        if repr(ast.literal_eval(repr(value))) == repr(value):
            return repr(value)
    return f"complex({_float(value.real)}, {_float(value.imag)})"


def _collection(value: Any, items: list[str]) -> str:
    if type(value) is list:
        return f"[{', '.join(items)}]"
    if type(value) is tuple:
        return f"({items[0]},)" if len(items) == 1 else f"({', '.join(items)})"
    if type(value) is deque:
        return f"deque([{', '.join(items)}]{'' if value.maxlen is None else f', {value.maxlen}'})"
    numbers = all(type(item) is int for item in value)
    braces = "{" + ", ".join(sorted(items, key=int) if numbers else sorted(items)) + "}" if items else ""
    return braces if braces and type(value) is set else f"{type(value).__name__}({braces})"


def _mapping(value: Any, braces: str) -> str:
    if type(value) is defaultdict:
        return f"defaultdict({_type_name(value.default_factory)}, {braces})"
    return braces if type(value) is dict else f"{type(value).__name__}({braces})"


def read(text: str) -> Any:
    """Parse a literal without running it. Operators, other names and other calls raise `NotData`."""
    return _reading(text.strip(), _value)


def read_arguments(text: str) -> tuple[list[Any], dict[str, Any]]:
    """Parse a call's arguments, positional and named, without running them."""
    return _reading(f"f({text}\n)", _arguments)  # type: ignore[no-any-return]


def _reading(source: str, convert: Callable[[ast.expr], Any]) -> Any:
    if len(source) > MAX_READ_CHARACTERS:
        raise NotData(f"it is longer than {MAX_READ_CHARACTERS:,} characters")
    try:
        with _PARSING:
            tree = ast.parse(source, _FILE, "eval")
        return convert(tree.body)
    except (SyntaxError, ValueError, TypeError, OverflowError, RecursionError, MemoryError) as error:
        raise NotData(str(error)) from None


def _arguments(node: ast.expr) -> tuple[list[Any], dict[str, Any]]:
    if not isinstance(node, ast.Call) or not isinstance(node.func, ast.Name):
        raise NotData("it is not a list of arguments")
    named = {keyword.arg: _value(keyword.value) for keyword in node.keywords if keyword.arg}
    if len(named) < len(node.keywords):
        raise NotData("it unpacks or repeats an argument")
    return [_value(argument) for argument in node.args], named


def _value(node: ast.expr | None) -> Any:
    match node:
        case ast.Constant(value) if value is not ...:
            return value
        case ast.List(items):
            return [_value(item) for item in items]
        case ast.Tuple(items):
            return tuple(_value(item) for item in items)
        case ast.Set(items):
            return {_value(item) for item in items}
        case ast.Dict(keys, items):
            return {_value(key): _value(item) for key, item in zip(keys, items, strict=True)}
        case ast.Name(name) if name in _CONSTANTS:
            return _CONSTANTS[name]
        case ast.UnaryOp(
            ast.USub() | ast.UAdd() as sign, ast.Constant() | ast.Name() | ast.Call() as operand
        ):
            if type(number := _value(operand)) in (int, float, complex):
                return -number if isinstance(sign, ast.USub) else number
        case ast.BinOp(left, ast.Add() | ast.Sub() as sign, ast.Constant(complex() as imaginary)):
            if type(real := _value(left)) in (int, float):
                return real + imaginary if isinstance(sign, ast.Add) else real - imaginary
        case ast.Call(ast.Name(name), arguments, []) if name in _CONSTRUCTORS:
            make, allowed = _CONSTRUCTORS[name]
            given = [_value(argument) for argument in arguments]
            fits = all(type(item) in kinds for item, kinds in zip(given, allowed, strict=False))
            if fits and len(given) <= len(allowed) and not _hides_a_range(make, given):
                return make(*given)
    raise NotData("it is not a literal")


def _hides_a_range(make: object, given: list[Any]) -> bool:
    """`OrderedDict([range(10**9)])` would spell the range out, to see whether it is a pair."""
    pairs = given[0] if make is OrderedDict and given and type(given[0]) is list else ()
    return any(type(pair) not in (tuple, list) for pair in pairs)


def same(one: Any, other: Any, tolerance: float = TOLERANCE) -> bool:
    """Say whether two values are equal, and of the same type at every depth.

    Floats may differ by rounding, and mappings in class.
    """
    alike = partial(same, tolerance=tolerance)
    if type(one) in _MAPPINGS and type(other) in _MAPPINGS:
        if type(one) is type(other) is OrderedDict:
            return alike(list(one.items()), list(other.items()))
        keys = {key: key for key in other}
        return len(one) == len(other) and all(
            key in keys and alike(key, keys[key]) and alike(value, other[key]) for key, value in one.items()
        )
    if type(one) is not type(other):
        return False
    if type(one) in (list, tuple, deque):
        return len(one) == len(other) and all(map(alike, one, other))
    if type(one) in (set, frozenset):
        return alike(dict.fromkeys(one), dict.fromkeys(other))
    if type(one) is float and one.is_integer() and other.is_integer() and abs(one) < 2**53:
        return bool(one == other)
    if type(one) in (float, complex):
        return cmath.isclose(one, other, rel_tol=tolerance) or repr(one) == repr(other)
    return bool(one == other)


def same_text(one: str, other: str, tolerance: float = TOLERANCE) -> bool:
    """Whether two texts spell the same value. A text that spells none is like no other."""
    try:
        first = read(one)
        return one == other or same(first, read(other), tolerance)
    except NotData:
        return False
