"""POST /predict: texts in, a verdict for each aspect out, by name."""

from collections.abc import Sequence
from dataclasses import asdict
from typing import Annotated, Any

from fastapi import APIRouter, Request
from fastapi.responses import JSONResponse
from pydantic import BaseModel, Field, field_validator

from keras_lfm.common.classes import CLASSES
from keras_lfm.common.limits import MAX_TEXT_CHARACTERS
from keras_lfm.scoring.explanations import Phrase
from keras_lfm.serving.batcher import Batcher
from keras_lfm.serving.bodies import Body, JSONRoute, Refusal, as_batch
from keras_lfm.serving.monitoring import note_verdicts
from keras_lfm.serving.prediction import Prediction
from keras_lfm.serving.servable import Servable
from keras_lfm.serving.settings import MAX_REQUEST_TEXTS
from keras_lfm.text.inputs import as_texts

_EXAMPLE_VERDICT = {
    "label": "positive",
    "confidence": 0.9,
    "probabilities": {"nil": 0.02, "positive": 0.9, "negative": 0.05, "neutral": 0.03},
}


# Only for the schema: pydantic's own check of a string's length refuses half of an emoji.
_Text = Annotated[str, Field(json_schema_extra={"maxLength": MAX_TEXT_CHARACTERS})]


class Question(Body):
    texts: list[_Text] = Field(
        max_length=MAX_REQUEST_TEXTS, examples=[["Delicious pasta, but the waiter was rude."]]
    )
    explain: bool = Field(default=False, description="Add each verdict's phrases.")

    @field_validator("texts", mode="before")
    @classmethod
    def _check_texts(cls, texts: Any) -> list[str]:
        return as_texts(as_batch(texts, "texts"))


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
    against: list[Phrase] | None = Field(
        default=None,
        description="Only with `explain`: the phrases of other sentences or clauses that say the "
        "opposite, where a text both praises and criticises the aspect.",
    )


class Answer(BaseModel):
    predictions: list[dict[str, Verdict]] = Field(
        description="For each text, in order, every aspect and its verdict.",
        examples=[[{"food": _EXAMPLE_VERDICT}]],
    )
    other_language: list[bool] = Field(
        description="For each text, whether it is in a language that the model cannot read. "
        "Every aspect of such a text is nil, whatever the text says.",
        examples=[[False]],
    )


def predict_router(servable: Servable, batcher: Batcher) -> APIRouter:
    router = APIRouter(route_class=JSONRoute)
    refusals: dict[int | str, dict[str, Any]] = {
        "4XX": {"model": Refusal, "description": "The request is malformed or past a limit."},
        503: {"model": Refusal, "description": "The server is busy. Try again."},
    }

    @router.post("/predict", response_model=Answer, responses=refusals)
    async def predict(request: Request, question: Question) -> JSONResponse:
        """Say, for each aspect, whether each text is positive, negative, neutral or silent."""
        run = servable.explain_texts if question.explain else servable.predict_texts
        rows = await batcher.submit(run, question.texts)
        note_verdicts(request, servable.aspects, rows)
        predictions = [_verdicts(row, servable.aspects, explain=question.explain) for row in rows]
        unread = [row.other_language for row in rows]
        return JSONResponse({"predictions": predictions, "other_language": unread})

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
        for aspect, verdict in verdicts.items():
            if row.evidence is None:
                verdict |= {"phrases": None, "against": None}
            else:
                found = row.evidence.get(aspect)
                verdict["phrases"] = list(map(_phrase, found.phrases)) if found else []
                verdict["against"] = list(map(_phrase, found.against)) if found else []
    return verdicts


def _phrase(phrase: Phrase) -> dict[str, Any]:
    # Half of an emoji cannot be sent as UTF-8. It goes as a question mark, of the same length.
    return {**asdict(phrase), "text": phrase.text.encode(errors="replace").decode()}
