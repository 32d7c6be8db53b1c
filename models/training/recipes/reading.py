"""Read a recipe from a shipped preset or a TOML file."""

import re
import tomllib
from collections.abc import Sequence
from pathlib import Path
from typing import Any, TypeVar

from pydantic import ValidationError

from models.errors import InvalidInput
from models.training.recipes.schema import Recipe

R = TypeVar("R", bound=Recipe)


def read_recipe(kind: type[R], source: str, changes: Sequence[str] = ()) -> R:
    """Return the preset or TOML file `source`, with `changes` such as "epochs=3" applied."""
    settings = {"preset": source} if source in kind.presets() else _read_file(kind, Path(source))
    for change in changes:
        settings |= _parse_change(change)
    try:
        return kind.model_validate(settings)
    except ValidationError as error:
        faults = "; ".join(
            ": ".join([*map(str, fault["loc"]), fault["msg"].removeprefix("Value error, ")])
            for fault in error.errors()
        )
        raise InvalidInput(f"Correct the recipe {source}: {faults}.", code="bad_recipe") from error


def _read_file(kind: type[Recipe], path: Path) -> dict[str, Any]:
    try:
        return tomllib.loads(path.read_text(encoding="utf-8-sig"))
    except OSError as error:
        raise InvalidInput(
            f"The recipe {path} cannot be opened ({error.strerror}). "
            f"Give a TOML file or one of {', '.join(kind.presets())}.",
            code="bad_recipe",
        ) from error
    except ValueError as error:
        raise InvalidInput(
            f"The recipe {path} is not TOML in UTF-8: {error}. Correct it and save it again.",
            code="bad_recipe",
        ) from error


def _parse_change(change: str) -> dict[str, Any]:
    try:
        return tomllib.loads(change)
    except tomllib.TOMLDecodeError:
        # A shell eats the quotes of network="resnet12", so a bare word is a string.
        setting, _, word = (part.strip() for part in change.partition("="))
        if setting == "augmenters":
            return {setting: re.findall(r"[\w-]+", word)}
        return {setting: word}
