"""What one piece of hardware may do beyond the usual bounds, by operator and type."""

import math
from collections.abc import Iterable
from pathlib import Path
from typing import Any, NamedTuple

from generators.errors import InputError

ROUNDINGS = ("down", "up", "towards-zero", "away-from-zero")
_CHOICES = {"rounding": ROUNDINGS, "precision": ("fp16", "bf16")}
_LARGEST_FILE = 2**20


class Allowance(NamedTuple):
    """One `[[allow]]` table."""

    operator: str
    type: str | None = None
    """Of the operator's result; with none, any type."""
    steps: float | None = None
    """From the correctly rounded result."""
    rounding: str | None = None
    precision: str | None = None

    def __str__(self) -> str:
        import json

        given = (f"{key} = {json.dumps(value)}" for key, value in self._asdict().items() if value is not None)
        return "\n".join(["[[allow]]", *given])


class Profile(NamedTuple):
    path: Path
    allowances: tuple[Allowance, ...]

    def allowed(self, operator: str, type_name: str) -> list[Allowance]:
        return [
            each for each in self.allowances if each.operator == operator and each.type in (None, type_name)
        ]


def read_profile(path: Path) -> Profile:
    import tomllib

    try:
        with path.open("rb") as file:
            content = file.read(_LARGEST_FILE + 1)
        if len(content) > _LARGEST_FILE:
            raise ValueError("a profile may hold at most 1 MiB")
        document = tomllib.loads(content.decode("utf-8-sig"))
        _require_known("table", document, ["allow"])
        tables = document.get("allow", [])
        if not (isinstance(tables, list) and all(isinstance(table, dict) for table in tables)):
            raise ValueError("each entry must begin with [[allow]], in double brackets")
        return Profile(path, tuple(map(_allowance, tables)))
    except OSError as error:
        raise InputError(f"{path}: {error.strerror}") from None
    except UnicodeDecodeError:
        raise InputError(f"{path}: not a TOML file in UTF-8") from None
    except ValueError as error:
        raise InputError(f"{path}: {error}") from None


def _allowance(table: dict[str, Any]) -> Allowance:
    from generators.graph.options import enum_values

    _require_known("key", table, Allowance._fields)
    if not isinstance(operator := table.get("operator"), str):
        raise ValueError('an [[allow]] table needs an operator, as in operator = "LOGISTIC"')
    # The names of custom operators and composites cannot be checked; those of builtins are in capitals.
    if operator.upper() in enum_values("BuiltinOperator") or operator.isupper():
        _require_known("operator", [operator := operator.upper()], enum_values("BuiltinOperator"))
    words = {key: str(table[key]).lower() for key in ("type", *_CHOICES) if key in table}
    choices = {"type": [name.lower() for name in enum_values("TensorType")], **_CHOICES}
    for key, word in words.items():
        _require_known(key, [word], choices[key])
    steps = table.get("steps")
    if steps is not None and not (type(steps) in (int, float) and 0 < steps < math.inf):
        raise ValueError(f"the steps of {operator} must be a number above 0, not {steps!r}")
    if steps is None and not words.keys() & _CHOICES.keys():
        raise ValueError(f"the entry for {operator} allows nothing: give steps, rounding or precision")
    return Allowance(operator, steps=steps, **words)


def _require_known(what: str, given: Iterable[str], known: Iterable[str]) -> None:
    known = list(known)
    for word in given:
        if word not in known:
            import difflib

            near = known if len(known) < 6 else difflib.get_close_matches(word, known, cutoff=0.4)
            raise ValueError(
                f"there is no {what} {word!r}" + f"; did you mean {' or '.join(near)}?" * bool(near)
            )
