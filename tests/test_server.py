"""The API, through the official `openai` client."""

import gc
import socket
import threading
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import openai
import pytest
import requests

from cdg_parlai import CdgError
from cdg_parlai.serving import limits, notices
from cdg_parlai.serving.command import Serve
from cdg_parlai.serving.worker import Job
from cdg_parlai.tasks import sample
from tests.agents import as_model
from tests.serving import serve, wait_until

HELP = str(Path(__file__).parents[1] / "examples" / "help")
HI = [{"role": "user", "content": "Hi!"}]
GLAD = {"emotion": "happiness", "act": "question"}


@pytest.fixture(scope="module")
def agent(load):
    return load(beam_min_length=20, label_truncate=24)


@pytest.fixture(scope="module")
def url(agent):
    with serve(agent.replier) as address:
        yield address


@pytest.fixture
def gate(agent, monkeypatch):
    """Lets the model write a token only for each `release`, and counts the tokens."""
    gate, hear = threading.Semaphore(0), Job._hear
    gate.tokens = 0

    def held(job, text, tokens):
        gate.tokens += 1
        gate.job = job
        gate.acquire(timeout=30)
        return hear(job, text, tokens)

    monkeypatch.setattr(Job, "_hear", held)
    yield gate
    gate.release(10_000)


def client(url, key="unused"):
    return openai.OpenAI(base_url=f"{url}/v1", api_key=key, max_retries=0)


def ask(url, messages=HI, key="unused", extra=None, **settings):
    create = client(url, key).chat.completions.create
    return create(model="tiny", messages=messages, extra_body=extra, **settings)


def text(completion):
    return completion.choices[0].message.content


def test_a_reply_is_the_agents_own_whole_or_streamed(url, agent):
    turns = ["I got the job!", "Wow.", "I start\non Monday."]
    roles = ["system", "user", "assistant", "user"]
    messages = [{"role": r, "content": t} for r, t in zip(roles, ["Be kind.", *turns], strict=True)]
    expected = as_model(agent).reply(turns, GLAD).text
    assert text(ask(url, messages, extra={"attributes": GLAD})) == expected != text(ask(url))
    options = {"stream": True, "stream_options": {"include_usage": True}}
    *chunks, usage = ask(url, messages, extra={"attributes": GLAD}, **options)
    assert len(chunks) > 5
    assert "".join(chunk.choices[0].delta.content or "" for chunk in chunks) == expected
    assert usage.usage.completion_tokens > 0


def test_the_model_lists_its_attributes(url, agent):
    (card,) = client(url).models.list()
    assert (card.id, card.attributes) == ("tiny", agent.schema.values)
    assert requests.get(f"{url}/health").json() == {"status": "ok", "waiting": 0}


def test_a_request_sets_its_length_and_sampling_for_itself_alone(url):
    whole, short = text(ask(url)), ask(url, max_tokens=3)
    assert short.choices[0].finish_reason == "length"
    assert whole.startswith(text(short))
    assert 0 < len(text(short)) < len(whole)
    assert len({text(ask(url, temperature=1.5)) for _ in range(3)}) > 1
    assert text(ask(url)) == whole


def test_a_fallback_reply_has_its_verdict_and_source(load, fallback_file):
    with serve(load(fallback_file, knowledge_file=HELP, answerable_threshold=0.0).replier) as url:
        asked = [{"role": "user", "content": "Is there a heat pack in cold weather?"}]
        whole, (*_, last) = ask(url, asked), ask(url, asked, stream=True)
        own = ask(url, asked, extra={"knowledge": "It is warm."})
    assert whole.answerable
    assert whole.source["text"]
    assert (last.source, last.answerable_prob) == (
        whole.source,
        pytest.approx(whole.answerable_prob),
    )
    assert own.source is None
    assert own.answerable_prob != whole.answerable_prob


@pytest.mark.parametrize(
    ("extra", "status", "message"),
    [
        ({"attributes": {"emotion": "hapy"}}, 400, 'unknown emotion "hapy"'),
        ({"attributes": {"act": "x" * 5000}}, 400, "the limit is 4000"),
        ({"attributes": "glad"}, 400, "attributes: "),
        ({"knowledge": "Ada sails."}, 400, "only a fallback model"),
        ({"messages": []}, 400, "the last message"),
        ({"messages": [{"role": "user", "content": [{"type": "image_url"}]}]}, 400, "be text"),
        ({"messages": HI * (limits.MESSAGES + 1)}, 400, "at most 1000"),
        ({"n": 2}, 400, "n: "),
        ({"tool_choice": "required"}, 400, "calls no tool"),
        ({"tool_choice": {"type": "function", "function": {"name": "f"}}}, 400, "calls no tool"),
        ({"logprobs": True}, 400, "logprobs is not supported"),
        ({"user": "x" * limits.BODY_BYTES}, 413, "1,000,000 bytes"),
    ],
)
def test_a_bad_request_gets_openais_error_form(url, extra, status, message):
    with pytest.raises(openai.APIStatusError) as error:
        ask(url, extra=extra)
    assert error.value.status_code == status
    assert message in error.value.body["message"]
    assert error.value.type == "invalid_request_error"


def test_a_foreign_page_cannot_use_the_open_server(url):
    route = f"{url}/v1/chat/completions"
    assert requests.post(route, data='{"messages": []}').status_code == 415
    assert requests.post(route, json={}, headers={"Host": "rebound.test"}).status_code == 403
    assert requests.get(f"{url}/v1/nothing").json()["error"]["code"] == "unknown_url"


def test_a_key_is_checked_when_it_is_set(load):
    with serve(load().replier, api_key="sesame") as url:
        assert text(ask(url, key="sesame"))
        assert requests.get(f"{url}/v1/models", headers={"Authorization": "bearer sesame"}).ok
        with pytest.raises(openai.AuthenticationError):
            ask(url, key="guess")


@pytest.mark.parametrize("stream", [False, True])
def test_a_client_that_goes_away_stops_its_generation(url, gate, stream):
    body = f'{{"messages": [{{"role": "user", "content": "Hi"}}], "stream": {int(stream)}}}'
    head = "POST /v1/chat/completions HTTP/1.1\r\nHost: localhost\r\n"
    head += f"Content-Type: application/json\r\nContent-Length: {len(body)}\r\n\r\n"
    with socket.create_connection(("127.0.0.1", int(url.rpartition(":")[2]))) as connection:
        connection.sendall((head + body).encode())
        wait_until(lambda: gate.tokens == 1)
    wait_until(lambda: not gate.job.is_wanted)
    gate.release(100)
    ask(url, max_tokens=2)
    assert gate.tokens == 1 + 2


def test_past_the_waiting_limit_a_request_is_refused_at_once(url, gate, monkeypatch):
    monkeypatch.setattr(limits, "WAITING_REQUESTS", 1)
    with ThreadPoolExecutor() as pool:
        first = pool.submit(ask, url)
        wait_until(lambda: gate.tokens)
        second = pool.submit(ask, url)
        wait_until(lambda: requests.get(f"{url}/health").json()["waiting"])
        with pytest.raises(openai.RateLimitError):
            ask(url)
        gate.release(100)
        assert text(first.result()) == text(second.result())


def test_a_latecomer_with_other_settings_ends_while_the_first_reply_goes_on(url, gate):
    with ThreadPoolExecutor() as pool:
        first = pool.submit(ask, url)
        wait_until(lambda: gate.tokens)
        late = pool.submit(ask, url, temperature=1.5, seed=1, max_tokens=2)
        wait_until(lambda: requests.get(f"{url}/health").json()["waiting"])
        gate.release(6)
        said = text(late.result(timeout=20))
        assert not first.done()
        gate.release(100)
        assert text(first.result()) == text(ask(url))
    assert said == text(ask(url, temperature=1.5, seed=1, max_tokens=2))


@pytest.mark.parametrize("kind", ["wrapped", "pplm", "cocon", "fudge"])
def test_other_models_give_each_client_its_own_reply(train, load, backbones, kind):
    flags = {"model": f"cdg_parlai:{kind}", "task_prompt_length": None}
    file = train(**{"backbone": backbones["neox"]} if kind == "wrapped" else flags)
    agent = load(file, label_truncate=4)
    turns = [each.response for each in sample.load()["train"][:6]]
    expected = [as_model(agent).reply(turn, GLAD).text for turn in turns]
    with serve(agent.replier) as url, ThreadPoolExecutor(6) as pool:
        chats = ([{"role": "user", "content": turn}] for turn in turns)
        found = pool.map(lambda chat: text(ask(url, chat, extra={"attributes": GLAD})), chats)
        assert list(found) == expected


def test_a_failure_of_the_model_does_not_stop_the_server(url, agent, monkeypatch):
    with monkeypatch.context() as patch:
        patch.setattr(agent.model, "start", lambda *_: 1 / 0)
        with pytest.raises(openai.InternalServerError):
            ask(url)
    assert text(ask(url))


def test_sixteen_clients_get_their_own_replies_and_leave_nothing_behind(load):
    agent = load(label_truncate=4)  # later, two tokens tie, and rounding chooses
    turns = list(dict.fromkeys(each.response for each in sample.load()["train"]))[:100]
    expected = [as_model(agent).reply(turn).text for turn in turns]
    assert len(set(expected)) > 10
    with serve(agent.replier) as url, ThreadPoolExecutor(16) as pool:

        def reply(turn):
            body = {"messages": [{"role": "user", "content": turn}]}
            answer = requests.post(f"{url}/v1/chat/completions", json=body).json()
            return answer["choices"][0]["message"]["content"]

        objects = []
        for _ in range(10):
            assert list(pool.map(reply, turns)) == expected
            gc.collect()
            objects.append(len(gc.get_objects()))
    assert objects[-1] - objects[1] < 800, "it should keep less than an object for each request"


def test_the_command_refuses_an_open_host_and_a_busy_port(model_file, monkeypatch):
    monkeypatch.delenv("CDG_API_KEY", raising=False)
    with pytest.raises(CdgError, match="set --api-key"):
        Serve.main(model_file=model_file, host="0.0.0.0")
    with socket.create_server(("127.0.0.1", 0)) as busy, pytest.raises(CdgError, match="--port"):
        Serve.main(model_file=model_file, port=busy.getsockname()[1])


def test_a_stop_ends_a_reply_and_no_part_of_it_is_streamed(url):
    whole = text(ask(url))
    stop = whole[len(whole) // 2 :][:7]
    expected = whole[: whole.index(stop)]
    stopped, chunks = ask(url, stop=stop), ask(url, stop=["never said", stop], stream=True)
    assert (text(stopped), stopped.choices[0].finish_reason) == (expected, "stop")
    assert "".join(chunk.choices[0].delta.content or "" for chunk in chunks) == expected


def test_a_seed_repeats_its_sample_whoever_else_is_asking(url):
    seeds = [1, 2, 3] * 3
    with ThreadPoolExecutor(len(seeds)) as pool:
        texts = list(pool.map(lambda seed: text(ask(url, temperature=1.5, seed=seed)), seeds))
    assert texts == texts[:3] * 3
    assert len(set(texts)) == 3


def test_what_common_clients_send_gets_the_usual_reply(url):
    tool = {"type": "function", "function": {"name": "search", "parameters": {}}}
    usual = ask(url)
    assert text(ask(url, tools=[tool], tool_choice="auto", top_p=0, stop=[])) == text(usual)
    chats = (
        [*HI, {"role": "assistant"} | said, *HI]
        for said in (
            {"content": "No."},
            {"content": [{"type": "refusal", "refusal": "No."}]},
            {"content": None, "refusal": "No."},
        )
    )
    assert len({text(ask(url, chat)) for chat in chats}) == 1
    told = ask(url, [{"role": "system", "content": "Be kind."}, *HI])
    assert (text(told), told.notices) == (text(usual), [notices.SYSTEM_IGNORED])
    assert "notices" not in usual.model_extra


def test_langchain_gets_text_with_tools_bound_and_can_stream(url):
    from langchain_openai import ChatOpenAI

    def search(query: str) -> str:
        """Searches."""

    chat = ChatOpenAI(base_url=f"{url}/v1", api_key="unused", model="tiny", max_retries=0)
    expected = text(ask(url))
    assert chat.bind_tools([search]).invoke("Hi!").content == expected
    assert "".join(chunk.content for chunk in chat.stream("Hi!")) == expected


def test_max_tokens_limits_a_quote_and_the_model_s_own_limit_does_not(load, fallback_file):
    agent = load(fallback_file, quote=True, answerable_threshold=0.0, label_truncate=2)
    with serve(agent.replier) as url:
        asked = [{"role": "user", "content": "Who sails?"}]
        extra = {"knowledge": "Ada sails home on Monday."}
        whole, cut = ask(url, asked, extra=extra), ask(url, asked, extra=extra, max_tokens=3)
    assert (text(whole), whole.choices[0].finish_reason) == (extra["knowledge"], "stop")
    assert text(cut) == agent.vocabulary.decode(agent.vocabulary.encode(text(whole))[:3]).strip()
    assert cut.choices[0].finish_reason == "length"


def test_a_huge_message_is_read_in_part_and_never_on_the_event_loop(url, agent, monkeypatch):
    encode, calls = agent.vocabulary.encode, []

    def noted(text):
        calls.append((threading.current_thread().name, len(text)))
        return encode(text)

    monkeypatch.setattr(agent.vocabulary, "encode", noted)
    reply = ask(url, [{"role": "user", "content": "word " * 190_000}])
    assert reply.notices == [notices.TURN_CUT]
    assert reply.usage.prompt_tokens == agent.settings.text_truncate
    assert all(thread.startswith(("model", "asyncio")) and size < 20_000 for thread, size in calls)
