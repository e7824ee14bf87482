"""What `label` does when the server, the model or the run itself fails."""

import json
import subprocess
import sys
import threading
import time
from pathlib import Path

import pytest

import keras_lfm
from keras_lfm.workflows.label import label
from keras_lfm.workflows.llm import LLM, LLMError
from tests.labelling.chat_server import ChatServer, by_keywords, completion, failure

ASPECTS = {"food": "the dishes", "service": "the staff"}
TEXTS = [f"tasty soup {i}" for i in range(40)]
RIGHT = {"food": "positive", "service": "nil"}
SOON = {"retry-after-ms": "1"}


def run(n=3, **settings):
    return label(ASPECTS, TEXTS, llm=LLM("m", **settings), n=n, out="out.csv").examples


def limit_of(request):
    return request.get("max_tokens") or request["max_completion_tokens"]


def first_answers(server, *answers):
    waiting = list(answers)
    server.answer = lambda request: waiting.pop(0) if waiting else by_keywords(request)


def test_a_429_is_waited_out_and_a_503_retried(server):
    first_answers(server, failure(429, headers={"retry-after": "1"}), failure(503, headers=SOON))
    start = time.monotonic()
    assert run().labels.tolist() == [[1, 0]] * 3
    assert time.monotonic() - start >= 1
    assert len(server.requests) == 5


def test_a_time_out_is_unknown_and_asked_again_by_the_next_run(server, capsys):
    released = threading.Event()

    def stall_the_first(request):
        if len(server.requests) == 1:
            released.wait(60)
        return by_keywords(request)

    server.answer = stall_the_first
    assert run(timeout=2, retries=0).labels.tolist() == [[-1, -1], [1, 0], [1, 0]]
    released.set()
    assert "raise --timeout" in capsys.readouterr().err
    assert run().labels.tolist() == [[1, 0]] * 3
    assert server.texts[3:] == server.texts[:1]


@pytest.mark.parametrize(
    ("field", "refusal"),
    [
        ("temperature", failure(400, "Unsupported value.", param="temperature")),
        ("max_tokens", failure(400, "Use 'max_completion_tokens' instead.", param="max_tokens")),
        ("response_format", failure(400, "This response_format type is unavailable.")),
    ],
)
def test_a_refused_field_is_left_out_from_then_on(server, field, refusal):
    server.answer = lambda request: refusal if field in request else by_keywords(request)
    assert run().labels.tolist() == [[1, 0]] * 3
    assert [field in request for request in server.requests] == [True, False, False, False]
    assert all(500 < limit_of(request) < 1000 for request in server.requests)


def test_one_long_text_takes_no_field_from_the_others(server):
    first_answers(
        server, *[failure(400, "'max_tokens' or 'max_completion_tokens' is too large")] * 2
    )
    assert run().labels.tolist() == [[-1, -1], [1, 0], [1, 0]]
    assert "max_tokens" in server.requests[-1]


@pytest.mark.parametrize("thought", [None, '<think>Is it {"food": "nil"}', '{"fo'])
def test_a_model_that_reasons_gets_room_for_it(server, thought):
    cut = completion(thought, "length")
    server.answer = lambda request: cut if limit_of(request) < 5000 else by_keywords(request)
    made = label(ASPECTS, TEXTS, llm="m", n=3, out="out.csv")
    assert (made.examples.labels.tolist(), made.tokens_out) == ([[1, 0]] * 3, 4 * 7)
    assert max(map(limit_of, server.requests)) < 10_000


def test_a_prompt_that_was_cut_in_silence_gives_no_labels(server):
    status, body, headers = completion(RIGHT)
    server.answer = lambda request: (status, body | {"usage": {"prompt_tokens": 4096}}, headers)
    with pytest.raises(LLMError, match=r"read only 4,096 tokens.*OLLAMA_CONTEXT_LENGTH"):
        label(ASPECTS, ["so so " * 3000], llm="m")


def test_a_failure_inside_a_200_is_retried(server):
    first_answers(
        server,
        (200, {"error": {"code": 429, "message": "Busy."}}, SOON),
        (200, completion(RIGHT | {"food": "nil"}, "error")[1], SOON),
    )
    assert run(n=1).labels.tolist() == [[1, 0]]


@pytest.mark.parametrize(
    ("answer", "fault"),
    [
        (completion('{"food": "positive", "serv', "length"), "cut short"),
        (completion(RIGHT, "length"), "cut short"),
        (completion(None, refusal="I cannot."), "refused"),
        ((200, {"choices": [{"finish_reason": "content_filter"}]}, {}), "refused"),
        (failure(403, "This model requires moderation. Your input was flagged."), "refused"),
        (failure(400, code="content_filter"), "refused"),
        (completion('{"food": "nil"' + " " * 500, "length"), "cut short"),
        (
            completion(f'Not {{"food": "nil", "service": "nil"}} but {json.dumps(RIGHT)}'),
            "malformed",
        ),
        (completion("Bonjour!"), "malformed"),
        (completion({}), "malformed"),
        (completion("[]"), "malformed"),
        (completion({"food": "positive"}), "malformed"),
        (completion({"food": "great", "service": "nil"}), "malformed"),
        (completion({"food": ["positive"], "service": None}), "malformed"),
        ((200, b"<html>", {}), "not answered"),
        ((200, {"choices": []}, {}), "not answered"),
        (failure(400, code="context_length_exceeded"), "not answered"),
    ],
)
def test_a_bad_answer_is_unknown_and_never_nil(server, capsys, answer, fault):
    first_answers(server, answer)
    run()
    assert keras_lfm.read_examples("out.csv").labels.tolist() == [[-1, -1], [1, 0], [1, 0]]
    assert f"1 {fault}" in capsys.readouterr().err
    assert run().labels[0].tolist() == ([-1, -1] if fault == "refused" else [1, 0])
    assert len(server.requests) == 3 + (fault != "refused")


@pytest.mark.parametrize(
    "answer",
    [
        completion('<think>{"food": "nil"}?</think>\n{"food": "positive", "service": "nil"}'),
        completion('```json\n{"Service": "nil", "food": "Positive"}\n```'),
        completion(f"Here it is: {json.dumps(RIGHT)} I hope that helps."),
        completion([{"type": "thinking"}, {"type": "text", "text": json.dumps(RIGHT)}]),
        completion(None, reasoning_content=json.dumps(RIGHT)),
    ],
)
def test_wrapped_answers_are_read(server, answer):
    first_answers(server, answer)
    assert run(n=1).labels.tolist() == [[1, 0]]


@pytest.mark.parametrize(
    ("answer", "cure"),
    [
        (failure(401, "Incorrect API key: sk-secret"), "Set OPENAI_API_KEY"),
        ((400, [{"error": {"message": "API key not valid."}}], {}), "Set OPENAI_API_KEY"),
        (failure(403), "Set OPENAI_API_KEY"),
        (failure(400, "Your credit balance is too low."), "quota is spent"),
        ((200, {"error": {"code": 402, "message": "No."}}, {}), "quota is spent"),
        (failure(404, code="model_not_found"), "the model's name"),
        ((404, b"404 page not found", {}), "ends in /v1"),
        (failure(307, headers={"Location": "/elsewhere"}), "--base-url"),
        (failure(429, code="insufficient_quota"), "quota is spent"),
    ],
)
def test_what_can_never_pass_stops_at_once(server, monkeypatch, answer, cure):
    monkeypatch.setenv("OPENAI_API_KEY", "sk-secret\n")
    server.answer = lambda request: answer
    with pytest.raises(LLMError, match=cure) as error:
        run(n=40)
    assert server.last_headers["Authorization"] == "Bearer sk-secret"
    assert "secret" not in str(error.value)
    assert len(server.requests) == 1
    assert not Path("out.csv").exists()


def test_a_quota_spent_midway_loses_nothing_and_no_secret_is_kept(server, monkeypatch, capsys):
    monkeypatch.setenv("OPENAI_API_KEY", "sk-secret")
    url = server.url.replace("//", "//me:secret@")
    first_answers(server, *[completion(RIGHT)] * 10, failure(429, code="insufficient_quota"))
    with pytest.raises(LLMError, match="quota"):
        run(n=40, concurrency=1, base_url=url)
    assert len(server.requests) == 11
    assert run(n=40).labels.tolist() == [[1, 0]] * 40
    assert len(server.requests) == 41
    assert "secret" not in capsys.readouterr().err
    assert not any(b"secret" in path.read_bytes() for path in Path().iterdir())


@pytest.mark.parametrize(
    ("answer", "requests", "message"),
    [
        (failure(503), 5, "Try again later"),
        (failure(400, "Too long."), 20, "Too long"),
        (completion("Sure!"), 20, "20 of 20 answers could not be used"),
    ],
)
def test_a_run_that_gets_nowhere_stops_early(server, answer, requests, message):
    server.answer = lambda request: answer
    with pytest.raises(LLMError, match=message):
        run(n=40, concurrency=1, retries=0)
    assert len(server.requests) == requests
    with pytest.raises(LLMError, match="3 of 3 answers could not be used"):
        run(retries=0)
    assert not Path("out.csv").exists()


def test_a_run_whose_answers_are_mostly_unusable_fails_and_keeps_the_others(server):
    first_answers(server, completion(RIGHT), completion(RIGHT), *[completion("Sure!")] * 3)
    with pytest.raises(LLMError, match="3 of 5 answers could not be used: 3 malformed"):
        run(n=5)
    assert not Path("out.csv").exists()
    assert run(n=5).labels.tolist() == [[1, 0]] * 5
    assert len(server.requests) == 5 + 3


def test_a_server_that_has_stopped(server):
    with ChatServer() as stopped:
        pass
    with pytest.raises(LLMError, match="Start the server"):
        run(base_url=stopped.url, retries=0)


def test_the_requests_under_way_reach_the_bound_and_stay_within_it(server):
    together, slots, overflows = threading.Barrier(3, timeout=30), threading.Semaphore(3), []

    def answer(request):
        overflows.append(not slots.acquire(blocking=False))
        if len(server.requests) > 1:
            together.wait()
        slots.release()
        return by_keywords(request)

    server.answer = answer
    run(n=13, concurrency=3)
    assert overflows == [False] * 13


def test_a_killed_run_resumes_and_keeps_a_second_run_out(server):
    Path("aspects.toml").write_text('[aspects]\nfood = "the dishes"\nservice = "the staff"\n')
    Path("in.txt").write_text("\n".join(TEXTS))
    stalled, killed = threading.Event(), threading.Event()

    def stall_the_eleventh(request):
        if len(server.requests) == 11:
            stalled.set()
            killed.wait(60)
        return by_keywords(request)

    server.answer = stall_the_eleventh
    arguments = "-m keras_lfm label aspects.toml in.txt --llm m --concurrency 1 --out out.csv"
    with subprocess.Popen([sys.executable, *arguments.split()]) as process:
        try:
            assert stalled.wait(120)
            with pytest.raises(keras_lfm.SettingsError, match="Another run"):
                run()
        finally:
            process.kill()
            killed.set()
    with Path("llm-answers.jsonl").open("a") as file:
        file.write('\n{"question": {"mo')

    assert run(n=40).labels.tolist() == run(n=40).labels.tolist() == [[1, 0]] * 40
    assert sorted(server.texts[:10] + server.texts[11:]) == sorted(TEXTS)
