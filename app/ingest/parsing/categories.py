"""An item's categories from cells that may hold lists, paths, or one level each."""

import ast
import html
import re
from collections.abc import Iterator, Sequence
from itertools import islice
from typing import Any

from app.ingest.parsing.profiles import Profile
from app.ingest.parsing.values import distinct, is_missing

LEVELS = " > "
USUAL_SEPARATOR, OTHER_SEPARATORS = "|", (";", ",")
MAX_EXAMPLES, MAX_LITERAL = 5_000, 10_000
LISTS = 0.25  # of the cells that have a separator, the share that must show it to be one


class CategoryParser:
    def __init__(self, separator: str | None, profile: Profile) -> None:
        self.separator, self._profile, self._examples = separator, profile, set[str]()

    def observe(self, cells: Sequence[Any]) -> None:
        texts = (cell for cell in distinct(cells) if isinstance(cell, str) and cell[:1] != "[")
        self._examples.update(islice(texts, max(MAX_EXAMPLES - len(self._examples), 0)))

    def infer_format(self) -> None:
        if self.separator is None:
            examples, known = self._examples, self._profile.category_separators
            occurs = (
                one for one in known or [USUAL_SEPARATOR] if any(one in cell for cell in examples)
            )
            shown = (one for one in OTHER_SEPARATORS if _separates(one, examples))
            self.separator = next(occurs, None) or next(shown, USUAL_SEPARATOR)
        self._examples = set()

    def read(self, cell: object, below: Sequence[object]) -> list[str]:
        """`below` are the cells of further levels. They make a path where each has one name."""
        names = list(self._names(cell))
        for level in (list(self._names(one)) for one in below):
            is_path = len(names) == len(level) == 1
            names = [names[0] + LEVELS + level[0]] if is_path else names + level
        return list(dict.fromkeys(names))

    def _names(self, cell: object) -> Iterator[str]:
        if isinstance(cell, str) and cell.startswith("[") and len(cell) < MAX_LITERAL:
            cell = _literal(cell)
        if isinstance(cell, list | dict):
            yield from filter(None, map(_name, cell if isinstance(cell, list) else [cell]))
        elif not is_missing(cell):
            for part in _split(str(cell), self.separator):
                if self._profile.path_separator:  # its first level is the shop's root
                    part = LEVELS.join(_split(part, self._profile.path_separator)[1:])
                if len(part) > 2 and part[0] == part[-1] == "'":
                    part = part[1:-1]
                if part:
                    yield html.unescape(part) if self._profile.escaped else part


def _split(text: str, separator: str | None) -> list[str]:
    """A backslash before the separator keeps it in the name."""
    if not separator or separator not in text:
        return [text.strip()]
    parts = re.split(rf"(?<!\\){re.escape(separator)}", text)
    return [part.replace("\\" + separator, separator).strip() for part in parts]


def _separates(separator: str, cells: set[str]) -> bool:
    """Whether a name that follows it in one cell starts another, as names in a list do."""
    lists = [_split(cell, separator) for cell in cells]
    firsts = {names[0] for names in lists}
    several = [names for names in lists if len(names) > 1]
    return sum(not firsts.isdisjoint(names[1:]) for names in several) > LISTS * len(several)


def _literal(text: str) -> object:
    """A list as JSON or a data frame writes it."""
    try:
        return ast.literal_eval(text)
    except ValueError, TypeError, SyntaxError, RecursionError, MemoryError:
        return text


def _name(entry: object) -> str:
    if isinstance(entry, list):
        return LEVELS.join(filter(None, map(_name, entry)))
    if isinstance(entry, dict):
        entry = entry.get("name") or entry.get("title")
    return "" if entry is None else str(entry).strip()
