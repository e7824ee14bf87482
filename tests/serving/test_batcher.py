import asyncio

import pytest

from keras_lfm.errors import DataError
from keras_lfm.serving import settings
from keras_lfm.serving.batcher import Batcher


class Model:
    def __init__(self):
        self.batches = []

    def upper(self, texts):
        self.batches.append(texts)
        if "bad" in texts:
            raise DataError("bad")
        return [text.upper() for text in texts]

    def lower(self, texts):
        return [text.lower() for text in texts]


@pytest.fixture
def model():
    return Model()


def submit_together(batcher, predict, requests):
    async def submit():
        answers = (batcher.submit(predict, texts) for texts in requests)
        return await asyncio.gather(*answers, return_exceptions=True)

    return asyncio.run(submit())


@pytest.mark.parametrize(
    ("batch_size", "batches"),
    [(1, list("abdhcefg")), (3, ["abc", "def", "h", "g"]), (8, ["abcdefgh"])],
)
def test_requests_share_batches_and_take_turns(model, batch_size, batches):
    requests = [["a"], ["b", "c"], [], ["d", "e", "f", "g"], ["h"]]
    answers = submit_together(Batcher(batch_size), model.upper, requests)
    assert answers == [[text.upper() for text in texts] for texts in requests]
    assert ["".join(batch) for batch in model.batches] == batches


def test_a_huge_text_runs_alone(model):
    huge = "x" * (settings.MAX_BATCH_CHARACTERS + 1)
    submit_together(Batcher(8), model.upper, [["a"], ["b", huge, "c"], [huge], ["d"]])
    assert model.batches[:2] == [["a", "b"], [huge]]
    assert sorted(model.batches[2:]) == [["c"], ["d"], [huge]]


def test_a_bad_request_fails_alone(model):
    first, bad, last = submit_together(Batcher(8), model.upper, [["a"], ["b", "bad"], ["c"]])
    assert model.batches[0] == ["a", "b", "bad", "c"]
    assert (first, type(bad), last) == (["A"], DataError, ["C"])


def test_signatures_neither_mix_nor_break_up_batches(model):
    async def submit(batcher):
        functions = [model.upper, model.lower, model.upper]
        return await asyncio.gather(*(batcher.submit(predict, ["aB"]) for predict in functions))

    assert asyncio.run(submit(Batcher(8))) == [["AB"], ["ab"], ["AB"]]
    assert model.batches == [["aB", "aB"]]


@pytest.mark.parametrize("text", ["a", "bad"])
def test_a_cancelled_request_leaves_the_others(model, text):
    async def submit(batcher):
        cancelled = asyncio.create_task(batcher.submit(model.upper, [text]))
        other = asyncio.create_task(batcher.submit(model.upper, ["b"]))
        await asyncio.sleep(0)
        cancelled.cancel()
        return await other

    assert asyncio.run(submit(Batcher(8))) == ["B"]


def test_a_cancelled_request_leaves_the_queue(model):
    async def submit(batcher):
        first, cancelled, last = (
            asyncio.create_task(batcher.submit(model.upper, [text])) for text in "abc"
        )
        await asyncio.sleep(0)
        cancelled.cancel()
        await asyncio.gather(first, last)

    asyncio.run(submit(Batcher(1)))
    assert model.batches == [["a"], ["c"]]


def test_the_queue_is_bounded_and_empties(model, monkeypatch):
    monkeypatch.setattr(settings, "MAX_QUEUED_TEXTS", 3)
    batcher = Batcher(8)
    for _ in range(2):
        first, refused, last = submit_together(
            batcher, model.upper, [["a", "b"], ["c", "d"], ["e"]]
        )
        assert (first, refused.status_code, last) == (["A", "B"], 503, ["E"])
