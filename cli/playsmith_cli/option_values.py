"""Parses the options whose values have several parts."""

import re
from collections.abc import Sequence

from playsmith.errors import InvalidInputError


def parse_numbers(option: str, text: str, pattern: str) -> tuple[int, ...]:
    """Return a whole number for each capital letter in `pattern`, such as "X,Y,W,H"."""
    parts = re.split(r"\s*[xX,\u00d7]\s*", text.strip())
    is_numeric = all(re.fullmatch(r"-?[0-9]{1,9}", part) for part in parts)
    if not is_numeric or len(parts) != len(re.findall("[A-Z]", pattern)):
        raise InvalidInputError(f"{option} must be whole numbers in the form {pattern}, not {text!r}.")
    return tuple(map(int, parts))


def parse_size(option: str, text: str | None) -> tuple[int, int] | None:
    if text is None:
        return None
    width, height = parse_numbers(option, text, "WxH")
    return width, height


def split_names(text: str) -> list[str]:
    return [name.strip() for name in text.split(",") if name.strip()]


def parse_assignments(option: str, assignments: Sequence[str] | None) -> dict[str, str]:
    values = {}
    for assignment in assignments or ():
        name, separator, value = (part.strip() for part in assignment.partition("="))
        if not separator or name in values:
            raise InvalidInputError(f"{option} takes COLUMN=VALUE, once per column, not {assignment!r}.")
        values[name] = value
    return values
