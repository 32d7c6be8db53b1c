"""Class names as words."""

import unicodedata
from itertools import pairwise


def words(name: str) -> list[str]:
    """Lower-case words of a phrase, or of a CamelCase, snake_case or kebab-case name, in any script."""
    text = f" {unicodedata.normalize('NFKC', name)} "
    spaced = []
    for (before, char), after in zip(pairwise(text), text[2:], strict=False):
        if char.isupper() and (before.islower() or (before.isupper() and after.islower() and after != "s")):
            spaced.append(" ")
        spaced.append(" " if char in "_-" else char)
    return "".join(spaced).lower().split()


def phrase(name: str, description: str | None = None) -> str:
    """What the text tower reads for a class."""
    subject = " ".join(words(name))
    if description and (detail := " ".join(description.lower().split()).rstrip(".")):
        return f"{subject}, {detail}"
    return subject
