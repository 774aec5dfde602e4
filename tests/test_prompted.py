"""An instruct model in a report, told in words what to reply."""

import json
import shlex
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

import pytest
import transformers

from cdg_parlai import CdgError, Request
from cdg_parlai.replying.instructed import DEFAULT_PROMPT, Prompt
from cdg_parlai.reporting.command import Report
from cdg_parlai.reporting.prompted import open_source, read_flags
from tests.documented import ADDRESS, HUB_MODEL, PROMPTED

KEY = "sk-open-sesame-4242"
SHORT = ("-ne", "3", "--grid-contexts", "0", "--metrics", "")


class Api(BaseHTTPRequestHandler):
    """Its first answers have the server's `statuses`. A careless one, it repeats the key."""

    def do_GET(self):
        self.answer(200, {"data": [{"id": "tiny"}]})

    def do_POST(self):
        self.server.bodies.append(json.loads(self.rfile.read(int(self.headers["Content-Length"]))))
        said = {"content": f'"Hello, {self.headers["Authorization"]}"'}
        choice = {"message": said} | self.server.choice
        self.answer(next(self.server.statuses, 200), {"choices": [choice]})

    def answer(self, status, content):
        self.send_response_only(status)
        self.end_headers()
        self.wfile.write(json.dumps(content).encode())


@pytest.fixture
def api(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("CDG_MODEL_API_KEY", KEY)
    monkeypatch.setattr("cdg_parlai.replying.endpoint._BACKOFF_SECONDS", 0)
    with ThreadingHTTPServer(("127.0.0.1", 0), Api) as server:
        server.bodies, server.statuses, server.choice = [], iter(()), {}
        server.address = f"http://127.0.0.1:{server.server_port}/v1"
        threading.Thread(target=server.serve_forever, args=[0.01], daemon=True).start()
        yield server
        server.shutdown()


def test_a_dead_api_costs_only_its_row_and_later_is_retried_cached_and_keeps_its_key(api, instruct):
    command = PROMPTED.replace(ADDRESS, api.address)
    command = command.replace(HUB_MODEL, f"'{instruct()} --label-truncate 4'")

    def run():
        return Report.main(*shlex.split(command)[2:], *SHORT)

    def written():
        return "".join(each.read_text() for each in Path("report").rglob("*.*"))

    api.statuses = iter([503] * 99)
    with pytest.raises(CdgError, match=r"Remote: no reply from .* status 503"):
        run()
    rows = map(json.loads, Path("report/scores.jsonl").read_text().splitlines())
    assert {row["system"] for row in rows} == {"Local", "gold replies", "constant reply"}
    assert "| Remote | failed |" in written()
    assert "Hello, Bearer [key]" in written()
    assert KEY not in written()

    api.statuses, api.bodies = iter([429, 500]), []
    remote = run()["systems"][1]
    assert [each["response"] for each in remote["examples"]] == ["Hello, Bearer [key]"] * 3
    assert {"model": "tiny", "temperature": 0.7, "seed": 42}.items() < api.bodies[0].items()
    assert remote["prompt"]["example"] in [body["messages"][0]["content"] for body in api.bodies]
    assert run()["systems"][1] == remote
    assert len(api.bodies) == 3 + 2
    assert KEY not in written()


@pytest.mark.parametrize(
    ("status", "choice", "message"),
    [
        (401, {}, "it refuses the key in CDG_MODEL_API_KEY$"),
        (200, {"message": {"content": None}}, "holds no reply"),
        (200, {"message": {"content": ""}, "finish_reason": "length"}, "raise --label-truncate"),
    ],
)
def test_an_answer_with_no_reply_is_never_an_empty_reply(api, status, choice, message):
    api.statuses, api.choice = iter([status]), choice
    with pytest.raises(CdgError, match=message):
        open_source({}, api.address).replier.reply([Request.of("Hi")])
    assert len(api.bodies) == 1


def test_a_template_of_one_s_own_is_sent_and_gets_a_cache_of_its_own(api):
    Path("own.jinja").write_text("Be {{ attributes.tone }}: {{ history[-1] }}")
    own = open_source({}, f"""{api.address} --prompt own.jinja --body '{{"max_tokens": null}}'""")
    api.choice = {"message": {"content": "I don't know."}}
    (reply,) = own.replier.reply([Request.of("{{ 7 * 7 }}", {"tone": "warm"}, "A passage.")])
    messages = [{"role": "user", "content": "Be warm: {{ 7 * 7 }}"}]
    assert api.bodies == [{"model": "tiny", "messages": messages, "temperature": 0}]
    assert reply.answerable is False
    specs = (api.address, f"{api.address} --prompt own.jinja")
    assert len({open_source({}, spec).cache_key(1) for spec in specs}) == 2


@pytest.mark.parametrize(
    ("spec", "message"),
    [
        (f"ADDRESS --api-key={KEY}", "takes no --api-key; put a key in CDG_MODEL_API_KEY"),
        (f"ADDRESS --key-variable {KEY}", "the name of a variable that is set"),
        (f"ADDRESS?key={KEY}", "no password and no query"),
        ("ADDRESS --prompt typo.jinja", "typo.jinja uses histroy"),
        ("ADDRESS --prompt open.jinja", "open.jinja, line 2"),
    ],
)
def test_a_bad_flag_is_named_and_no_key_is_shown(api, spec, message):
    Path("typo.jinja").write_text("{{ histroy }}")
    Path("open.jinja").write_text("Say:\n{% for %}")
    name, *words = spec.replace("ADDRESS", api.address).split()
    with pytest.raises(CdgError, match=message) as raised:
        read_flags(name, words)
    assert KEY not in str(raised.value)


def test_a_local_model_reads_the_prompt_as_transformers_renders_it(instruct, backbones):
    source = open_source({"no_cuda": True}, folder := instruct())
    prompt = Prompt(DEFAULT_PROMPT)(Request.of(["Hi.", 'Say "no".', "Why?"], {"act": "inform"}))
    assert 'You said: "Say \\"no\\"."\nYour friend said: "Why?"\n' in prompt
    assert "in one short sentence whose act is inform. Give" in prompt
    words, turn = source.speaker.model.vocabulary, source.speaker.turn(Request((prompt,)), None)
    tokenizer = transformers.AutoTokenizer.from_pretrained(folder)
    chat = [{"role": "user", "content": prompt}]
    text = tokenizer.apply_chat_template(chat, tokenize=False, add_generation_prompt=True)
    assert [*words.start, *turn.history, *words.cue] == tokenizer.encode(text)
    with pytest.raises(CdgError, match=r"instruct model .*it has no chat template"):
        open_source({"no_cuda": True}, backbones["gpt2"])
