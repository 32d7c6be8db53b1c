"""Files of a user's own vectors for class names, such as CUB's attributes."""

import csv
import json
import re
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any
from unicodedata import normalize

import numpy as np

from models.data.feature_files import read_arrays
from models.errors import InvalidInput
from models.vectors import Floats

# Where a row is, its class name, and its numbers as the file gave them.
Row = tuple[str, str, Any]

_QUOTED = re.compile(r'"[^"]*"')
_MAYBE_THOUSANDS = re.compile(r"\s*[-+]?[1-9]\d{0,2},\d{3}\s*")


def read_vectors(path: Path) -> dict[str, Floats]:
    """Read {class name: vector} from a file.

    The file is an .npz with `names` and `vectors`, a .json object of lists, or text with a name
    and its numbers on each line, parted by tabs, semicolons, commas or spaces.
    """
    try:
        return _checked(_rows(path))
    except (OSError, ValueError, csv.Error, RecursionError) as error:
        reason = error.strerror if isinstance(error, OSError) else error
        raise InvalidInput(
            f"Cannot read '{path.name}' as class vectors: {reason}. Give a UTF-8 file with a name "
            "and its numbers on each line, a .json object of lists, or an .npz with 'names' and "
            "'vectors'."
        ) from error


def _rows(path: Path) -> Iterable[Row]:
    if path.suffix.lower() == ".npz":
        vectors, names = read_arrays(path, "vectors", "names")
        return [(f"'{name}'", name, row) for name, row in zip(names, vectors, strict=True)]
    text = path.read_text(encoding="utf-8-sig")
    if path.suffix.lower() != ".json":
        return _with_points(list(_text_rows(text.split("\n"))))
    pairs = json.loads(text, object_pairs_hook=tuple)  # a dict would hide a repeated name
    if not isinstance(pairs, tuple):
        raise ValueError("it is not a JSON object")
    return [(f"'{name}'", name, values) for name, values in pairs]


def _text_rows(lines: list[str]) -> Iterator[Row]:
    last = next((line.strip() for line in reversed(lines) if any(map(str.isdigit, line))), "")
    delimiter = next((mark for mark in "\t;," if mark in _QUOTED.sub("", last)), " ")
    reader = csv.reader(lines, delimiter=delimiter, skipinitialspace=True)
    in_heading = True
    for cells in reader:
        while cells and not cells[-1].strip():
            cells.pop()
        in_heading = in_heading and not any(map(_is_number, cells[1:]))
        if in_heading or not cells:
            continue
        start = 1
        while delimiter == " " and start < len(cells) and not _is_number(cells[start]):
            start += 1
        name = " ".join(cells[:start]).strip()
        # pandas heads unnamed columns with their positions.
        if reader.line_num > 1 or name or cells[1:] != [str(i) for i in range(len(cells) - 1)]:
            yield f"line {reader.line_num}", name, cells[start:]


def _with_points(rows: list[Row]) -> list[Row]:
    """Read decimal commas, unless the file also has points or every comma could part thousands."""
    commas = [(place, cell) for place, _, cells in rows for cell in cells if "," in cell]
    has_points = any("." in cell for _, _, cells in rows for cell in cells)
    if commas and (has_points or all(_MAYBE_THOUSANDS.fullmatch(cell) for _, cell in commas)):
        place, cell = commas[0]
        raise ValueError(
            f"the comma of {cell[:40]!r} on {place} may mark decimals or thousands. Write decimals with a "
            "point, and thousands with no mark"
        )
    return [(place, name, [cell.replace(",", ".") for cell in cells]) for place, name, cells in rows]


def _is_number(cell: str) -> bool:
    """However its decimals and thousands are marked, so that no row of numbers passes for a heading."""
    try:
        float(cell.replace(",", ""))
    except ValueError:
        return False
    return True


def _checked(rows: Iterable[Row]) -> dict[str, Floats]:
    vectors: dict[str, Floats] = {}
    for place, given_name, values in rows:
        name = normalize("NFC", given_name)  # as the names of folders are
        try:
            with np.errstate(over="ignore"):
                vector = np.asarray(values, dtype=np.float32)
        except (TypeError, ValueError, OverflowError) as error:
            raise ValueError(f"{place} has a value that is not a number") from error
        if vector.ndim != 1 or not np.isfinite(vector).all() or not vector.any():
            raise ValueError(f"{place} needs a list of finite numbers that are not all zero")
        width = len(next(iter(vectors.values()), vector))
        if len(vector) != width:
            raise ValueError(f"{place} has {len(vector)} numbers, but the first row has {width}")
        if not name or name in vectors:
            raise ValueError(f"{place} has an empty or repeated name")
        vectors[name] = vector
    if not vectors:
        raise ValueError("it holds no vectors")
    return vectors
