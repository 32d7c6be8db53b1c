"""The most that one request may hold. Limits on a single image are in `models.data.images`."""

from models.errors import LimitExceeded

MAX_BODY_BYTES = 2 * 2**30
MAX_JSON_VALUES = 50_000_000
MAX_ITEMS = 20_000  # examples and queries together
MAX_CLASSES = 5_000
MAX_TOTAL_PIXELS = 50_000_000_000
MAX_ANSWER_VALUES = 50_000_000  # probabilities, or numbers in synthetic features


def check_limit(amount: int, limit: int, what: str, cure: str = "Split it into smaller requests.") -> None:
    if amount > limit:
        raise LimitExceeded(f"The request is over the limit of {limit:,} {what}. {cure}")
