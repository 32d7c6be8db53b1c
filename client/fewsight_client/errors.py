"""An exception class for each of the server's error codes. `UnknownBackbone` is `unknown_backbone`."""

import re
from dataclasses import dataclass

_BY_CODE: dict[str, type["FewsightError"]] = {}


class FewsightError(Exception):
    """Every error that the client raises about a request.

    Attributes:
        code: Stable, for programs.
        detail: Names the input and the cure.
        status: The HTTP status, if the server refused a request.
    """

    code = "error"

    def __init__(self, detail: str, *, code: str | None = None, status: int | None = None) -> None:
        super().__init__(detail)
        self.detail = detail
        self.code = code or self.code
        self.status = status

    def __init_subclass__(cls) -> None:
        cls.code = re.sub(r"(?<!^)(?=[A-Z])", "_", cls.__name__).lower()
        _BY_CODE.setdefault(cls.code, cls)


@dataclass(frozen=True)
class ItemError:
    """Why one image could not be used."""

    code: str
    detail: str

    def exception(self) -> FewsightError:
        return error_for(self.code, self.detail, None)


@dataclass(frozen=True)
class Problem:
    """Why a request or a job failed."""

    code: str
    detail: str
    status: int

    def exception(self) -> FewsightError:
        return error_for(self.code, self.detail, self.status)


def error_for(code: str | None, detail: str, status: int | None) -> FewsightError:
    """A code from a newer server gets the general class of its status."""
    general = {
        401: Unauthorized,
        403: Forbidden,
        404: NotFound,
        409: Conflict,
        413: LimitExceeded,
        422: InvalidInput,
        429: Overloaded,
        503: Unavailable,
    }.get(status or 422, UnexpectedAnswer)
    return _BY_CODE.get(code or "", general)(detail, code=code, status=status)


class ConnectionFailed(FewsightError):
    """No answer came. The client's own, like the next."""


class UnexpectedAnswer(FewsightError):
    """What answered was not Fewsight."""


# The kinds. Each is a code itself, and the parent of the more exact codes below.


class InvalidInput(FewsightError): ...


class LimitExceeded(FewsightError): ...


class NotFound(FewsightError): ...


class Conflict(FewsightError): ...


class Unavailable(FewsightError): ...


class Overloaded(FewsightError): ...


class Unauthorized(FewsightError): ...


class Forbidden(FewsightError): ...


class Cancelled(FewsightError): ...


class MalformedBody(FewsightError): ...


class UnsupportedMediaType(FewsightError): ...


class MethodNotAllowed(FewsightError): ...


class UploadStalled(FewsightError): ...


class InternalError(FewsightError): ...


# The request must change.


class ArchiveTooNew(InvalidInput): ...


class BadCheckpoint(InvalidInput): ...


class BadRecipe(InvalidInput): ...


class BadSplit(InvalidInput): ...


class DamagedArchive(InvalidInput): ...


class DatasetsNotConfigured(InvalidInput): ...


class DimensionMismatch(InvalidInput): ...


class DuplicateName(InvalidInput): ...


class EmptyName(InvalidInput): ...


class FeaturesRequired(InvalidInput): ...


class IdempotencyKeyReused(InvalidInput): ...


class InvalidSetting(InvalidInput): ...


class NoLearnedCrops(InvalidInput): ...


class OutsideDatasets(InvalidInput): ...


class OverlappingSplits(InvalidInput): ...


class SpaceMismatch(InvalidInput): ...


class TooFewClasses(InvalidInput): ...


class TooFewImages(InvalidInput): ...


class TrainingDiverged(InvalidInput): ...


class UnknownBackbone(InvalidInput): ...


class UnknownBaseSet(InvalidInput): ...


class UnknownData(InvalidInput): ...


class UnknownSha256(InvalidInput): ...


class UnreadableImage(InvalidInput): ...


class HeicUnsupported(UnreadableImage): ...


class InvalidBase64(UnreadableImage): ...


class ArchiveTooLarge(LimitExceeded): ...


class ImageTooLarge(LimitExceeded): ...


class CrossSite(Forbidden): ...


class ForeignHost(Forbidden): ...


# What the request names is absent, or not in a state to allow it.


class NoImage(NotFound): ...


class UnknownClass(NotFound): ...


class UnknownClassifier(NotFound): ...


class UnknownExample(NotFound): ...


class UnknownJob(NotFound): ...


class ExamplesWithoutImages(Conflict): ...


class JobUnfinished(Conflict): ...


class LastClass(Conflict): ...


class NameTaken(Conflict): ...


class ReadOnly(Conflict): ...


# The same request may succeed later.


class BrokerFull(Unavailable): ...


class BrokerUnavailable(Unavailable): ...


class DatabaseTooNew(Unavailable): ...


class DatabaseUnavailable(Unavailable): ...


class DeadlineExceeded(Unavailable): ...


class DeviceUnavailable(Unavailable): ...


class DiskFull(Unavailable): ...


class DownloadFailed(Unavailable): ...


class JobLost(Unavailable): ...


class ModelUnavailable(Unavailable): ...


class NameEncoderMismatch(Unavailable): ...


class NoWorker(Unavailable): ...


class NotReady(Unavailable): ...


class OutOfMemory(Unavailable): ...


class WorkerLost(Unavailable): ...
