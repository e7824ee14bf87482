"""POST /predict: texts in, a verdict for each aspect out, by name."""

from collections.abc import Sequence
from dataclasses import asdict
from typing import Any

from fastapi import APIRouter, Request
from fastapi.responses import JSONResponse
from pydantic import BaseModel, Field

from keras_lfm.classes import CLASSES
from keras_lfm.errors import DataError
from keras_lfm.evidence import Phrase
from keras_lfm.limits import MAX_TEXT_CHARACTERS
from keras_lfm.serving.batcher import Batcher
from keras_lfm.serving.bodies import as_batch, excerpt, read_object
from keras_lfm.serving.limits import MAX_REQUEST_TEXTS
from keras_lfm.serving.servable import Explaining, Prediction, Servable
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
    phrases: list[Phrase] | None = Field(
        default=None,
        description="Only with `explain`: the phrases that decided the verdict, the heaviest "
        "first. Offsets count code points, not UTF-16 units. Null if a SavedModel is served.",
    )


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
_EXPLAIN = {"type": "boolean", "default": False, "description": "Add each verdict's phrases."}
_BODY = {
    "schema": {
        "type": "object",
        "required": ["texts"],
        "properties": {"texts": _TEXTS, "explain": _EXPLAIN},
    },
    "example": {"texts": ["Delicious pasta, but the waiter was rude."]},
}


def predict_router(servable: Servable, batcher: Batcher) -> APIRouter:
    router = APIRouter()
    explain_texts = (
        servable.explain_texts if isinstance(servable, Explaining) else servable.predict_texts
    )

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
        if not isinstance(explain := body.get("explain", False), bool):
            raise DataError(f'"explain" must be true or false. Received: {excerpt(explain)}')
        rows = await batcher.submit(explain_texts if explain else servable.predict_texts, texts)
        predictions = [_verdicts(row, servable.aspects, explain=explain) for row in rows]
        return JSONResponse({"predictions": predictions})

    return router


def _verdicts(row: Prediction, aspects: Sequence[str], *, explain: bool) -> dict[str, Any]:
    verdicts: dict[str, dict[str, Any]] = {
        aspect: {
            "label": label,
            "confidence": probabilities[CLASSES.index(label)],
            "probabilities": dict(zip(CLASSES, probabilities, strict=True)),
        }
        for aspect, label, probabilities in zip(aspects, row.labels, row.probabilities, strict=True)
    }
    if explain:
        for index, verdict in enumerate(verdicts.values()):
            verdict["phrases"] = row.phrases and [_phrase(each) for each in row.phrases[index]]
    return verdicts


def _phrase(phrase: Phrase) -> dict[str, Any]:
    # Half of an emoji cannot be sent as UTF-8. It goes as a question mark, of the same length.
    return {**asdict(phrase), "text": phrase.text.encode(errors="replace").decode()}
