"""Rewrites what follows from the server's source: the OpenAPI spec, and the client's exception classes.

python -m openapi.generate
"""

import json
from pathlib import Path

from service.app import create_app
from service.problems import CODES, STATUSES
from workers.settings import Settings

SPEC = Path(__file__).with_name("openapi.json")
CLIENT_ERRORS = Path(__file__).parents[1] / "client" / "fewsight_client" / "errors.py"
# Without one of our codes, these statuses mean that something else answered.
OF_PROXIES = (400, 408, 415)
MARK = "# `make openapi` writes the rest of this file from service/problems.py.\n"


def client_errors():
    """The client's file, with a class for each kind and each code."""
    lines = [f"class {kind.__name__}(FewsightError): ..." for kind in STATUSES]
    for kind, codes in CODES.items():
        lines += [f"class {code.title().replace('_', '')}({kind.__name__}): ..." for code in codes.split()]
    # Where kinds share a status, the first is the general one.
    general = {status: kind.__name__ for kind, status in reversed(STATUSES.items())}
    entries = [
        f"    {status}: {name}," for status, name in sorted(general.items()) if status not in OF_PROXIES
    ]
    lines += ["", "_BY_STATUS: dict[int, type[FewsightError]] = {", *entries, "}"]
    written_by_hand = CLIENT_ERRORS.read_text().partition(MARK)[0]
    return written_by_hand + MARK + "# fmt: off\n" + "\n".join(lines) + "\n"


if __name__ == "__main__":
    SPEC.write_text(json.dumps(create_app(Settings()).openapi(), indent=2) + "\n")
    CLIENT_ERRORS.write_text(client_errors())
