"""What `label` does when the server, the model or the run itself fails."""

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
        ("response_format", failure(400, "This response_format type is unavailable.")),
    ],
)
def test_a_refused_field_is_left_out_from_then_on(server, field, refusal):
    server.answer = lambda request: refusal if field in request else by_keywords(request)
    assert run().labels.tolist() == [[1, 0]] * 3
    assert [field in request for request in server.requests] == [True, False, False, False]


@pytest.mark.parametrize(
    ("answer", "fault"),
    [
        (completion('{"food": "positive", "serv', "length"), "cut short"),
        (completion(RIGHT, "length"), "cut short"),
        (completion(None, refusal="I cannot."), "refused"),
        (completion("", "content_filter"), "refused"),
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
    run()
    assert len(server.requests) == 3 + (fault == "not answered")


@pytest.mark.parametrize(
    "content",
    [
        '<think>{"food": "nil"}?</think>\n{"food": "positive", "service": "nil"}',
        '```json\n{"Service": "nil", "food": "Positive"}\n```',
    ],
)
def test_wrapped_answers_are_read(server, content):
    first_answers(server, completion(content))
    assert run(n=1).labels.tolist() == [[1, 0]]


@pytest.mark.parametrize(
    ("answer", "cure"),
    [
        (failure(401, "Incorrect API key: sk-secret"), "Set OPENAI_API_KEY"),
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
    assert server.authorization == "Bearer sk-secret"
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
        (completion("Sure!"), 20, "None of the first 20"),
    ],
)
def test_a_run_that_gets_nowhere_stops_early(server, answer, requests, message):
    server.answer = lambda request: answer
    with pytest.raises(LLMError, match=message):
        run(n=40, concurrency=1, retries=0)
    assert len(server.requests) == requests
    with pytest.raises(LLMError, match="No answer could be used"):
        run(retries=0)
    assert not Path("out.csv").exists()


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
