"""The `cdg-parlai check` command: a release test of a documents bot."""

import textwrap
from collections.abc import Iterator

from parlai.core.agents import create_agent
from parlai.core.params import ParlaiParser
from parlai.core.script import ParlaiScript
from tqdm import tqdm

from cdg_parlai.compat.models import check_model_file
from cdg_parlai.core.errors import CdgError
from cdg_parlai.core.exchange import Reply
from cdg_parlai.core.tables.records import read_records
from cdg_parlai.evaluation import replies
from cdg_parlai.evaluation.outcomes import outcome
from cdg_parlai.evaluation.replies import Question
from cdg_parlai.replying.grounding import Grounder
from cdg_parlai.tasks.own.columns import USUAL_NAMES, Columns
from cdg_parlai.tasks.own.rows import as_examples

_EXPECTED = (*USUAL_NAMES["expected_fact"], *USUAL_NAMES["expected_file"])


class Check(ParlaiScript):
    """Ask a sheet of questions, name each that fails, and exit with 1 if any does."""

    @classmethod
    def setup_args(cls) -> ParlaiParser:
        parser = ParlaiParser(add_model_args=True, description=cls.__doc__)
        parser.add_argument_group("Check").add_argument(
            "--questions", help="A sheet with question, and expected_fact or expected_file."
        )
        parser.set_defaults(datatype="test", loglevel="warn")
        return parser

    def run(self) -> None:
        opt = self.opt
        if not (opt["model_file"] and opt["questions"]):
            raise CdgError("name the bot with -mf, and the sheet with --questions")
        questions = list(_questions(opt["questions"]))
        check_model_file(opt["model_file"], opt["datapath"])
        bot = getattr(create_agent(opt, requireModelExists=True), "replier", None)
        if not isinstance(bot, Grounder):
            raise CdgError(f"{opt['model_file']} should be a fallback model")
        if bot.retriever is None and not all(each.knowledge for _, each in questions):
            raise CdgError("name the documents with --knowledge-file")
        failed = 0
        for place, question in tqdm(questions, "asking", unit="question", delay=3):
            (reply,) = bot.reply([question.request()])
            if fault := _fault(question, reply):
                failed += 1
                said = textwrap.shorten(reply.text, 300, placeholder=" …")
                tqdm.write(f"FAILED {place}: {question.history[-1]}\n  {fault}\n  It said: {said}")
        print(f"{len(questions) - failed} of {len(questions)} questions passed.")
        if failed:
            raise SystemExit(1)


def _questions(file: str) -> Iterator[tuple[str, Question]]:
    records = read_records("--questions", file, _EXPECTED)
    if not any(name in record.fields for record in records for name in _EXPECTED):
        raise CdgError(f'{file} needs "expected_fact" or "expected_file" in its rows')
    columns = Columns.of(file, records, {}, chosen="")
    for record in records:
        for each in as_examples([record], columns):
            expected = each.expected_fact, each.expected_file
            yield (
                record.place,
                Question(each.history, (), (), each.knowledge, each.answerable, *expected),
            )


def _fault(question: Question, reply: Reply) -> str:
    file = reply.source and reply.source["file"]
    found = outcome(replies.Reply(question, reply.text, reply.answerable, None, file or None))
    facts = " or ".join(f'"{each}"' for each in question.expected_fact)
    files = " or ".join(question.expected_file)
    wanted = (facts or "an answer") + (files and f" from {files}")
    origin = "a pin" if reply.pinned else file or "its knowledge"
    if found == "invented":
        return f"Expected a refusal, and got an answer from {origin}."
    if found == "needlessly_refused":
        kind = "hand-off" if reply.hand_off in ("topic", "person") else "refusal"
        return f"Expected {wanted}, and got a {kind}."
    is_wrong = found == "wrong" and (facts or files)
    return f"Expected {wanted}, and got another answer from {origin}." if is_wrong else ""
