"""Short tables, as text for a terminal and as HTML for a notebook."""

import html
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

_MOST_LISTED = 8
_LONGEST_CELL = 240
# Notebooks align cells to the right, and read what stands between two dollar signs as a formula.
_CELL_STYLE = "text-align:left;vertical-align:top"
_NO_FORMULAS = "tex2jax_ignore mathjax_ignore"


def listed(words: Sequence[str], most: int = _MOST_LISTED) -> str:
    rest = len(words) - most
    return ", ".join(words[:most]) + (f" and {rest:,} more" if rest > 0 else "")


def counted(count: int, thing: str) -> str:
    return f"{count:,} {thing}{'' if count == 1 else 's'}"


def _one_line(text: str) -> str:
    """Users' text must not break the layout, or send commands to a terminal."""
    text = text if len(text) <= _LONGEST_CELL else text[: _LONGEST_CELL - 3] + "..."
    return "".join(each if each.isprintable() else ascii(each)[1:-1] for each in text)


def _element(tag: str, text: str) -> str:
    escaped = html.escape(_one_line(text)).replace("$", "<span>$</span>")
    return f'<{tag} style="{_CELL_STYLE}">{escaped}</{tag}>'


@dataclass(frozen=True)
class Summary:
    """A title over rows of text. Without `headings`, each row's first cell is its heading."""

    title: str
    rows: Sequence[Sequence[str]]
    headings: Sequence[str] = ()

    def text(self) -> str:
        rows = [self.headings, *self.rows] if self.headings and self.rows else self.rows
        cells = [[_one_line(cell) for cell in row] for row in rows]
        widths = [max(map(len, column)) for column in zip(*cells, strict=True)]
        lines = ["  " + "  ".join(map(str.ljust, row, widths)).rstrip() for row in cells]
        return "\n".join([_one_line(self.title), *lines])

    def html(self) -> str:
        head = "".join(_element("th", heading) for heading in self.headings)
        first = "td" if self.headings else "th"
        body = "".join(
            f"<tr>{_element(first, row[0])}{''.join(_element('td', cell) for cell in row[1:])}</tr>"
            for row in self.rows
        )
        table = f"<table><thead><tr>{head}</tr></thead><tbody>{body}</tbody></table>"
        return (
            f'<div class="{_NO_FORMULAS}">{_element("b", self.title)}'
            f"{table if self.rows else ''}</div>"
        )


def show_as(kind: Any, summarize: Callable[[Any], Summary]) -> None:
    """Makes a class print as a summary. Those of the API's messages cannot be subclassed."""
    kind.__repr__ = kind.__str__ = lambda self: summarize(self).text()
    kind._repr_html_ = lambda self: summarize(self).html()
