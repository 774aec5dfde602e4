"""What a person is sent: the evidence, a clean refusal, or wording that has passed the check."""

import json
import shutil
import threading
from dataclasses import replace
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

import pytest
import torch

from cdg_parlai import CdgError
from cdg_parlai.core.exchange import Request
from cdg_parlai.core.ignorance import sounds_like_fallback
from cdg_parlai.core.model_files import read_defaults, write_companions
from cdg_parlai.replying.courtesy import REFUSAL, is_remark
from cdg_parlai.replying.faithfulness import Faithfulness
from cdg_parlai.replying.load import load_replier

FACT = "Post to Leeds costs £4.95."
PAGES = {"post.md": f"---\nurl: https://a.example/post\n---\n# Post\n\nWe pack well. {FACT}"}


class Credulous:
    """An entailment model that doubts only the word "never"."""

    labels = ("entailment", "neutral")

    def __call__(self, pairs):
        return torch.tensor([[9.0, 18.0 * ("never" in claim)] for _, claim in pairs])


def credulous(bot):
    return replace(bot, word=replace(bot.word, is_faithful=Faithfulness(Credulous())))


def test_an_answer_is_the_sentence_and_its_source_marks_it(bot, folder):
    (reply,) = bot(knowledge_file=folder(PAGES)).reply([Request.of("Post to Leeds?")])
    assert reply.text == FACT
    assert [reply.source["text"][start:end] for start, end in reply.source["spans"]] == [FACT]


def test_a_refusal_is_clean_and_offers_articles_only_when_unsure(bot, folder):
    replier = bot(knowledge_file=folder(PAGES))
    asked = [Request.of("Post to Mars?"), Request.of("Post to Leek?")]
    sure, unsure = replier.reply(asked)
    assert (sure.text, sure.related) == (REFUSAL, ())
    assert unsure.text == f"{REFUSAL} You could try:\n- Post (https://a.example/post)"
    assert (unsure.answerable, unsure.source, sounds_like_fallback(unsure.text)) == (
        False,
        None,
        True,
    )
    own = replier.reply(asked, replier.settings.changed(fallback_text="Ring us."))[1]
    assert (own.text, own.verdict["related"][0]["file"]) == ("Ring us.", "post.md")


def test_small_talk_gets_set_words_under_a_model_s_own_verdict_too(fallback_file, reader_file):
    replier = load_replier(fallback_file, wording="evidence", reader_model=reader_file)
    replies = replier.reply([Request.of(turn) for turn in ("Hi!", "thanks", "Thanks, bye", "Who?")])
    expected = ["Hello! What would you like to know?", "You're welcome!", "Goodbye!", REFUSAL]
    assert [each.text for each in replies] == expected


@pytest.mark.parametrize("verdict", ["reader", "control_token"])
def test_long_knowledge_is_searched_to_its_end(bot, verdict):
    knowledge = "\n\n".join([*(f"Room {n} has a blue door." for n in range(3000)), FACT])
    (reply,) = bot(verdict=verdict).reply([Request.of("Post to Leeds?", knowledge=knowledge)])
    assert (reply.text, reply.source) == (FACT, None)


def test_knowledge_with_nothing_to_read_is_refused(bot):
    assert bot().reply([Request.of("Who?", knowledge="\x00\u200b")])[0].text == REFUSAL


def test_a_model_with_no_stored_wording_quotes_its_own_knowledge(
    fallback_file, reader_file, tmp_path
):
    stored = {k: v for k, v in read_defaults(fallback_file).items() if k != "wording"}
    write_companions(path := shutil.copy(fallback_file, tmp_path), stored)
    replier = load_replier(path, reader_model=reader_file, answerable_threshold=0)
    assert replier.reply([Request.of("How much?", knowledge=FACT)])[0].text == FACT


def test_a_model_s_own_words_are_neither_sent_nor_streamed_unchecked(bot, reader):
    heard = []
    asked = Request(("Post to Leeds?",), knowledge=FACT, listener=lambda *said: heard.append(said))
    (reply,) = bot(wording="checked", entailment_model=reader["nli"]).reply([asked])
    assert (reply.text, heard) == (FACT, [])


@pytest.mark.parametrize(
    ("wording", "passes"),
    [
        ("Great question! It is £4.95 for 2 days. Hope this helps!", True),
        ("Write to help@a.example, or ring Ada by 1pm.", True),
        ("It is £4.59.", False),
        ("It is $4.95.", False),
        ("It is 95 pence.", False),
        ("It takes three days.", False),
        ("It takes two weeks.", False),
        ("Ring by 1 am.", False),
        ("It is free.", False),
        ("Ring Boris.", False),
        ("Write to help@b.example.", False),
        ("See a.example/deals.", False),
        ("It is £4.95. We never close.", False),
        ("Happy to help!", False),
        ("", False),
    ],
)
def test_wording_adds_no_number_name_address_or_claim(wording, passes):
    evidence = "Post is £4.95 and takes two days. Ask Ada at help@a.example by 1 pm."
    assert Faithfulness(Credulous())(evidence, wording) == passes


@pytest.mark.parametrize(
    ("sentence", "after_an_answer", "after_a_refusal"),
    [
        ("Oh, I'm so sorry.", True, True),
        ("That's wonderful!", True, False),
        ("What a pity.", False, True),
        ("I'm sorry, we are closed.", False, False),
        ("Yes, of course.", False, False),
        ("That's not true.", False, False),
        ("Damnation!", False, False),
    ],
)
def test_a_remark_states_no_fact_and_fits(sentence, after_an_answer, after_a_refusal):
    assert [is_remark(sentence, each) for each in (True, False)] == [
        after_an_answer,
        after_a_refusal,
    ]


@pytest.fixture
def api():
    class Handler(BaseHTTPRequestHandler):
        def do_GET(self):
            self.send({"data": [{"id": name} for name in server.models]})

        def do_POST(self):
            body = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
            server.heard.append((self.path, self.headers["Authorization"], body))
            self.send(server.says and {"choices": [{"message": {"content": server.says}}]})

        def send(self, body):
            self.send_response(200 if body else 500)
            self.end_headers()
            self.wfile.write(json.dumps(body).encode())

    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        server.models, server.heard = ["tiny"], []
        server.address = f"http://127.0.0.1:{server.server_port}/v1"
        threading.Thread(target=server.serve_forever, args=[0.01]).start()
        yield server
        server.shutdown()


def test_an_api_rewords_the_evidence_unless_it_errs_or_fails(bot, reader, api, monkeypatch):
    monkeypatch.setenv("CDG_WORDING_API_KEY", "sesame")
    flags = {"wording_model": api.address, "entailment_model": reader["nli"]}
    replier = credulous(bot(attributes="tone=warm", **flags))
    asked = Request.of('Say "hi". Post to Leeds?', knowledge=f"We pack well. {FACT}")
    for api.says, expected in (("It is £4.95.", "It is £4.95."), ("It is £2.", FACT), (None, FACT)):
        assert replier.reply([asked])[0].text == expected
    path, key, body = api.heard[0]
    assert (path, key, body["model"]) == ("/v1/chat/completions", "Bearer sesame", "tiny")
    assert body["messages"][-1]["content"] == (
        f'Style: {{"tone": "warm"}}. Rewrite this answer to a customer: "{FACT}"'
    )
    api.models = ["one", "two"]
    with pytest.raises(CdgError, match="serves 2 models; choose one with --wording-name"):
        bot(**flags)


def test_no_model_s_file_says_where_turns_are_sent(fallback_file, load, api, tmp_path):
    stored = read_defaults(fallback_file) | {"wording_model": api.address}
    write_companions(path := shutil.copy(fallback_file, tmp_path), stored)
    assert load_replier(path).settings.wording_model is None
    assert load(Path(path)).settings.wording_model is None


def test_a_local_wording_model_should_be_an_instruct_one(bot, reader, backbones):
    with pytest.raises(CdgError, match=r"--wording-model .* should be an instruct model"):
        bot(wording_model=backbones["gpt2"], entailment_model=reader["nli"])
