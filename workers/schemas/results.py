"""A job's answer, as the bytes that the client receives."""

import io
from dataclasses import dataclass
from typing import Any

import numpy as np
import orjson
from pydantic import BaseModel

JSON = "application/json"
NPZ = "application/x-npz"


@dataclass(frozen=True)
class Result:
    body: bytes
    media_type: str


def json_result(answer: BaseModel) -> Result:
    return Result(orjson.dumps(answer.model_dump(), option=orjson.OPT_SERIALIZE_NUMPY), JSON)


def npz_result(**arrays: Any) -> Result:
    buffer = io.BytesIO()
    np.savez(buffer, allow_pickle=False, **arrays)
    return Result(buffer.getvalue(), NPZ)
