"""Ids and numbers from cells. A first pass shows each reader its whole column."""

import math
import re
import unicodedata
from collections.abc import Callable, Collection, Sequence
from decimal import Decimal
from typing import Any, Literal
from uuid import UUID

from app import limits
from app.schemas.fields import checked_id, checked_value
from deepcf.errors import DeepCFError

DecimalMark = Literal[".", ","]
MISSING = {"", "NA", "N/A", "NaN", "NULL", "nan", "null", "n/a", "#N/A", "\\N"}
ROUNDED = re.compile(r"\d([.,]\d+)?E\+\d\d")
# No rule below changes or refuses such an id.
PLAIN_ID = f"[0-9A-Za-z_.:@/-]{{1,{limits.ID_LENGTH}}}"
EXACT_AS_FLOAT = 2**53
WITH_CENTS = re.compile(r"\d+\.\d\d?")  # the usual case, which no rule below changes
# An amount between what may name its currency: USD 12.50, 12,50 zł, R$ 12, 1280円.
AMOUNT = re.compile(
    r"([^\d\s(+\u2212.,-]{1,4}\.?)?\s*([\d\s()+\u2212.,'\u2019-]+?)\s*([^\d\s(),.-]{1,4}\.?)?"
)
CURRENCY = re.compile(
    r"[A-Z]{3}|(kr|zł|kč|ft|lei|rs|rp|rm|fr|tl|[\u0430-\u044f]{1,3}|円|元|원)\.?|[A-Z]{0,2}[^\w%]"
)
WITHOUT_CENTS = {"JPY", "KRW", "¥", "円", "₩", "원"}


def is_missing(cell: object) -> bool:
    if isinstance(cell, str):
        return cell.strip() in MISSING
    return cell is None or (isinstance(cell, float) and math.isnan(cell))


def distinct(cells: Sequence[Any]) -> Collection[Any]:
    """Cells of mixed types all stay: 1, 1.0 and true are equal, but are not read alike."""
    kinds = set(map(type, cells)) - {type(None)}
    return dict.fromkeys(cells) if len(kinds) <= 1 and kinds < {str, int, float} else cells


def read_each(read: Callable[[Any], Any], cells: Sequence[Any]) -> list[Any]:
    """Reads each distinct cell once. One that cannot be read gives its ValueError."""
    values, some = [], distinct(cells)
    for cell in some:
        try:
            values.append(read(cell))
        except ValueError as error:
            values.append(error.with_traceback(None))
    if len(some) == len(cells):
        return values
    return list(map(dict(zip(some, values, strict=True)).__getitem__, cells))


def all_match(pattern: str, cells: Sequence[Any]) -> bool:
    """Whether every cell is text of this form, which must not allow a line break."""
    try:
        text = "\n".join(cells) + "\n"
    except TypeError:
        return False
    return text.count("\n") == len(cells) and bool(re.fullmatch(f"(?:{pattern}\n)*+", text))


class IdParser:
    def __init__(self, *, spreadsheet: bool) -> None:
        self.spreadsheet = spreadsheet
        self.all_end_in_zero: bool | None = None if spreadsheet else False

    def observe(self, cells: Sequence[Any]) -> None:
        for cell in cells:
            if self.all_end_in_zero is False:
                return
            if not is_missing(cell):
                self.all_end_in_zero = isinstance(cell, str) and cell.endswith(".0")

    def read_all(self, cells: Sequence[Any]) -> Sequence[Any]:
        if not self.all_end_in_zero and all_match(PLAIN_ID, cells) and MISSING.isdisjoint(cells):
            return cells
        return read_each(self.read, cells)

    def read(self, cell: object) -> str | None:
        if not isinstance(cell, str):
            if is_missing(cell):
                return None
            if isinstance(cell, UUID):
                return str(cell)
            # A data frame turns a column of integers into floats once one of them is missing.
            if (
                isinstance(cell, float | Decimal)
                and abs(float(cell)) < EXACT_AS_FLOAT
                and cell == int(cell)
            ):
                cell = int(cell)
        elif self.spreadsheet:
            if cell.strip() in MISSING:
                return None
            if "E+" in cell and ROUNDED.fullmatch(cell):
                raise ValueError("was rounded by a spreadsheet; export that column as text")
            if self.all_end_in_zero:
                cell = cell[:-2]
            elif cell.startswith('="') and cell.endswith('"'):  # how exports keep leading zeros
                cell = cell[2:-1]
        return checked_id(cell) if cell != "" else None


class NumberParser:
    """Reads 1,234.5 and 1.234,5. Which of them a lone 1,234 means, the column must tell."""

    def __init__(self, mark: DecimalMark | None) -> None:
        self._mark = mark
        self._marks: set[str] = set()
        self._doubtful: dict[str, str] = {}

    def observe(self, cell: object) -> None:
        if not isinstance(cell, str) or cell.isdecimal():
            return
        if WITH_CENTS.fullmatch(cell):
            self._marks.add(".")
            return
        digits = _bare(cell).lstrip("+-")
        if re.fullmatch(r"[1-9]\d{0,2}[.,]\d{3}", digits):
            self._doubtful[digits[-4]] = cell
        elif match := re.fullmatch(r"[\d.,]*([.,])\d+", digits):
            self._marks.add(match[1] if digits.count(match[1]) == 1 else ".,".replace(match[1], ""))

    def infer_format(self) -> None:
        if self._mark is None and len(self._marks) == 1:
            self._mark = "," if "," in self._marks else "."
        if self._mark is None and self._doubtful:
            example = next(iter(self._doubtful.values()))
            raise DeepCFError(
                f"the number {example!r} can be read two ways; give --decimal . or --decimal ,"
            )

    def read(self, cell: object) -> float | None:
        if is_missing(cell):
            return None
        if isinstance(cell, str) and not (cell.isdecimal() or WITH_CENTS.fullmatch(cell)):
            text = _bare(cell)
            mark = self._mark or (
                "," if re.search(r",\d+$", text) and text.count(",") == 1 else "."
            )
            group = ".,".replace(mark, "")
            cell = re.sub(rf"(?<=\d)[{group}](?=\d{{3}}(\D|$))", "", text).replace(mark, ".")
        try:
            return checked_value(float(cell) if isinstance(cell, str | Decimal) else cell)
        except ValueError:
            raise ValueError("is not a usable number") from None


class PriceParser(NumberParser):
    """Also reads a currency before or after the amount, if the column has only one."""

    def __init__(self, mark: DecimalMark | None) -> None:
        super().__init__(mark)
        self._codes: set[str] = set()

    def observe(self, cell: object) -> None:
        amount, currency = _priced(cell)
        if len(currency) == 3 and currency.isupper():
            self._codes.add(currency)
        super().observe(amount)

    def infer_format(self) -> None:
        if len(self._codes) > 1:
            raise DeepCFError(
                f"its prices are in {' and '.join(sorted(self._codes)[:5])}; convert them to one "
                "currency, or leave them out with --price-column ''."
            )
        super().infer_format()

    def read(self, cell: object) -> float | None:
        return None if cell is None else super().read(_priced(cell)[0])


def _priced(cell: object) -> tuple[object, str]:
    """The amount and its currency, if it names one."""
    if not isinstance(cell, str) or len(cell) > 50 or cell.replace(".", "", 1).isdecimal():
        return cell, ""
    if not (match := AMOUNT.fullmatch(unicodedata.normalize("NFKC", cell).strip())):
        return cell, ""
    names = [name for name in (match[3], match[1]) if name]
    if not all(CURRENCY.fullmatch(name) or CURRENCY.fullmatch(name.lower()) for name in names):
        return cell, ""
    amount = match[2].removesuffix(",-").removesuffix(".-")  # 129,- is a whole price
    if not WITHOUT_CENTS.isdisjoint(names):
        amount = re.sub(r",(?=\d{3})", "", amount)
    return amount, names[0] if names else ""


def _bare(text: str) -> str:
    """Without currency signs and spacing, and with an accountant's minus in front."""
    text = unicodedata.normalize("NFKC", text)
    text = re.sub(r"[\s$€£¥'\u2019]", "", text).replace("\u2212", "-")
    return re.sub(r"^\((.+)\)$|^(.+)-$", r"-\1\2", text)
