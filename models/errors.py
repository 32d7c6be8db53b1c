"""Errors that a user can act on. Each has a stable code, and a detail that names the input and the cure."""

import errno

Location = tuple[str | int, ...]  # a path into a request's body, such as ("queries", 3)


class FewsightError(Exception):
    """An error about one item of a request has its `location`, and a `reason` that does not name it."""

    code = "internal_error"

    def __init__(
        self, detail: str, *, code: str | None = None, location: Location = (), reason: str | None = None
    ) -> None:
        super().__init__(detail)
        self.detail, self.code, self.location, self.reason = detail, code or self.code, location, reason

    def about(self, subject: str, location: Location = ()) -> "FewsightError":
        """The same error, with the input that caused it named first."""
        reason = self.detail if location else None
        return type(self)(f"{subject}: {self.detail}", code=self.code, location=location, reason=reason)


class InvalidInput(FewsightError):
    code = "invalid_input"


class UnreadableImage(InvalidInput):
    code = "unreadable_image"


class LimitExceeded(FewsightError):
    code = "limit_exceeded"


class NotFound(FewsightError):
    code = "not_found"


class Conflict(FewsightError):
    code = "conflict"


class Cancelled(FewsightError):
    code = "cancelled"


class Overloaded(FewsightError):
    """Too much work is waiting; the same request may succeed later."""

    code = "overloaded"


class Unavailable(FewsightError):
    """Something on the server's side is missing; the same request may succeed later."""

    code = "unavailable"


def full_disk(error: Exception) -> Unavailable | None:
    """What to tell a client, if this is the error of a disk with no room."""
    if isinstance(error, OSError) and error.errno in (errno.ENOSPC, errno.EDQUOT):
        return Unavailable("The server's disk is full. Try again when there is room.", code="disk_full")
    return None
