"""POST /predict: texts in, a verdict for each aspect out, by name."""

from collections.abc import Sequence
from typing import Any

from fastapi import APIRouter, Request
from fastapi.responses import JSONResponse
from pydantic import BaseModel, Field

from keras_lfm.classes import CLASSES
from keras_lfm.errors import DataError
from keras_lfm.limits import MAX_TEXT_CHARACTERS
from keras_lfm.serving.batcher import Batcher
from keras_lfm.serving.bodies import as_batch, read_object
from keras_lfm.serving.limits import MAX_REQUEST_TEXTS
from keras_lfm.serving.servable import Prediction, Servable
from keras_lfm.text.inputs import as_texts

_EXAMPLE_VERDICT = {
    "label": "positive",
    "confidence": 0.9,
    "probabilities": {"nil": 0.02, "positive": 0.9, "negative": 0.05, "neutral": 0.03},
}


class Verdict(BaseModel):
    label: str = Field(
        description="The class, with the model's thresholds applied. nil: not mentioned.",
        json_schema_extra={"enum": list(CLASSES)},
    )
    confidence: float = Field(description="The probability of that class.")
    probabilities: dict[str, float] = Field(description="The probability of each class.")


class Answer(BaseModel):
    predictions: list[dict[str, Verdict]] = Field(
        description="For each text, in order, every aspect and its verdict.",
        examples=[[{"food": _EXAMPLE_VERDICT}]],
    )


class Refusal(BaseModel):
    error: str = Field(description="What is wrong, and what to do about it.")


# FastAPI does not read the body, since it knows none of our limits. So it is told the schema.
_TEXTS = {
    "type": "array",
    "maxItems": MAX_REQUEST_TEXTS,
    "items": {"type": "string", "maxLength": MAX_TEXT_CHARACTERS},
}
_BODY = {
    "schema": {"type": "object", "required": ["texts"], "properties": {"texts": _TEXTS}},
    "example": {"texts": ["Delicious pasta, but the waiter was rude."]},
}


def predict_router(servable: Servable, batcher: Batcher) -> APIRouter:
    router = APIRouter()

    @router.post(
        "/predict",
        openapi_extra={"requestBody": {"required": True, "content": {"application/json": _BODY}}},
        responses={
            200: {"model": Answer},
            400: {"model": Refusal, "description": "The request is malformed or past a limit."},
            413: {"model": Refusal, "description": "The body is too large."},
            415: {"model": Refusal, "description": "The body is compressed."},
            503: {"model": Refusal, "description": "The queue is full. Try again."},
        },
    )
    async def predict(request: Request) -> JSONResponse:
        """Say, for each aspect, whether each text is positive, negative, neutral or silent."""
        body = await read_object(request)
        if "texts" not in body:
            raise DataError('The body has no "texts". Send {"texts": ["Good soup"]}.')
        texts = as_texts(as_batch(body["texts"], "texts"))
        rows = await batcher.submit(servable.predict_texts, texts)
        return JSONResponse({"predictions": [_verdicts(row, servable.aspects) for row in rows]})

    return router


def _verdicts(row: Prediction, aspects: Sequence[str]) -> dict[str, Any]:
    return {
        aspect: {
            "label": label,
            "confidence": probabilities[CLASSES.index(label)],
            "probabilities": dict(zip(CLASSES, probabilities, strict=True)),
        }
        for aspect, label, probabilities in zip(aspects, row.labels, row.probabilities, strict=True)
    }
