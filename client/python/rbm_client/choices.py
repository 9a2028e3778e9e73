"""Options that take one of a few words, which the API has as enums."""

from collections.abc import Sequence
from typing import Any


def one_of(option: str, value: object, words: Sequence[str]) -> str:
    """The word in upper case, as the API spells it."""
    if str(value).lower() not in words:
        raise ValueError(f"{option} takes one of {', '.join(map(repr, words))}, not {value!r}")
    return str(value).upper()


def enum_label(option: str, value: object, message: Any, field: str) -> str:
    """The label that `value` stands for in an enum field of this class of message."""
    labels = [each.name for each in message.DESCRIPTOR.fields_by_name[field].enum_type.values]
    prefix: str = labels[0].removesuffix("UNSPECIFIED")
    words = [label.removeprefix(prefix).lower() for label in labels[1:]]
    return prefix + one_of(option, value, words)
