"""The documents bot beside its alternatives: python projects/fallback/documents.py

Every system answers every question, and a threshold then says which answers it would have sent.
Ours keeps its default threshold. The others' are chosen on every third validation question.
Answers are kept in build/answers, so delete that folder after a change.
"""

import argparse
import json
import os
import subprocess
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

from pages import download
from tqdm import tqdm

from cdg_parlai.core.model_files import shipped
from cdg_parlai.core.saving import write_text
from cdg_parlai.core.statements import statements
from cdg_parlai.evaluation.answerability import auroc
from cdg_parlai.evaluation.outcomes import OUTCOMES, outcome
from cdg_parlai.evaluation.replies import Question, Reply
from cdg_parlai.evaluation.thresholds import choose, operating_points
from cdg_parlai.methods.catalogue import open_model
from cdg_parlai.methods.fallback_method import FallbackMethod
from cdg_parlai.replying.load import load_replier
from cdg_parlai.retrieval.passages import read_passages

ROOT = Path(__file__).parents[2]
MODEL = shipped("zoo:cdg_parlai/fallback/model")
HAYSTACK = Path("build", "peers", "haystack", "bin", "python")
ANSWERS = Path("build", "answers")

Row = dict[str, Any]  # an answer's text and probability, and the text of its passage


def ours(folder: Path, questions: Sequence[Question], **flags: Any) -> Iterator[Row]:
    bot = load_replier(MODEL, knowledge_file=str(folder), answerable_threshold=0, **flags)
    for question in questions:
        (reply,) = bot.reply([question.request()])
        source = reply.source or {"file": None, "section": "", "text": ""}
        passage = f"{source['section']}\n{source['text']}"
        yield _row(reply.text, reply.answerable_prob or 0, source["file"], passage)


def haystack(folder: Path, questions: Sequence[Question]) -> Iterator[Row]:
    """On our passages, and asked all the user's turns. Its span is widened to whole sentences."""
    passages = read_passages("", str(folder))
    texts = [f"{each.section}\n{each.text}" for each in passages]
    job = {"passages": texts, "queries": [" ".join(each.history[::2]) for each in questions]}
    script = Path(__file__).with_name("haystack_peer.py")
    command = [str(HAYSTACK), str(script)]
    command += [FallbackMethod.embedding_model, FallbackMethod.reranking_model]
    quiet = os.environ | {"HAYSTACK_TELEMETRY_ENABLED": "False"}
    output = subprocess.check_output(command, input=json.dumps(job), text=True, env=quiet)
    for at, start, end, read, ranked in json.loads(output.splitlines()[-1]):
        said = [texts[at][a:b] for a, b in statements(texts[at]) if a < end and b > start]
        yield _row("\n".join(said), read, passages[at].file, texts[at]) | {"ranked": ranked}


SYSTEMS: dict[str, Callable[[Path, Sequence[Question]], Iterator[Row]]] = {
    "reader": ours,
    "reader_fp32": partial(ours, quantize="none"),
    "control_token": partial(ours, verdict="control_token", passages=3, quantize="none"),
    "haystack": haystack,
}


def _row(text: str, probability: float, file: str | None, passage: str) -> Row:
    return {"text": text, "probability": probability, "file": file, "passage": passage}


def question_sets(fold: str) -> dict[str, tuple[Path, Path]]:
    """Each set's pages and questions."""
    files = sorted(Path(__file__).with_name("questions").glob(f"{fold}/*.jsonl"))
    examples = ROOT / "examples"
    sets = {file.stem: (download(file.stem), file) for file in files}
    return sets | {"examples": (examples / "help", examples / f"questions_{fold}.jsonl")}


def answered(system: str, fold: str, name: str, step: int = 1) -> list[tuple[Question, Row]]:
    folder, file = question_sets(fold)[name]
    questions = [_question(json.loads(line)) for line in file.read_bytes().splitlines()[::step]]
    if not (kept := ANSWERS / system / fold / f"{name}-{step}.json").exists():
        rows = tqdm(SYSTEMS[system](folder, questions), f"{system}, {name}", len(questions))
        write_text(kept, json.dumps(list(rows), indent=1))
    return list(zip(questions, json.loads(kept.read_bytes()), strict=True))


def _question(row: dict[str, Any]) -> Question:
    facts, file = tuple(row.get("expected_fact", ())), row.get("expected_file")
    question = Question(tuple(row["history"]), answerable=bool(facts or file))
    return replace(question, expected_fact=facts, expected_file=(file,) if file else ())


def cells(answers: Sequence[tuple[Question, Row]], threshold: float) -> list[str]:
    sent = [(question, row, row["probability"] > threshold) for question, row in answers]
    counts = Counter(
        outcome(Reply(q, row["text"], is_sent, None, row["file"])) for q, row, is_sent in sent
    )
    right, wrong, refused, rightly_refused, invented = (counts[name] for name in OUTCOMES)
    accuracy = (right + wrong + rightly_refused) / len(sent)
    return [
        f"{right / max(1, right + wrong + invented):.0%}",
        f"{right / (right + wrong + refused):.0%}",
        " / ".join(str(counts[name]) for name in OUTCOMES),
        str(sum(is_sent and not _is_on_the_page(row) for _, row, is_sent in sent)),
        f"{accuracy:.0%}",
        f"{auroc(_verdicts(answers)):.2f}",
    ]


def _is_on_the_page(row: Row) -> bool:
    """Whether its words are the passage's, in their order."""
    page = iter(word.rstrip(":.,;") for word in row["passage"].replace(" (./", " ").split())
    return all(word.rstrip(":.,;") in page for word in row["text"].split())


def _verdicts(answers: Sequence[tuple[Question, Row]]) -> list[tuple[bool, float]]:
    return [(bool(question.answerable), row["probability"]) for question, row in answers]


def threshold_of(system: str) -> float:
    if system.startswith("reader"):
        return vars(open_model(MODEL)[0])["answerable_threshold"]
    answers = [
        each for name in question_sets("valid") for each in answered(system, "valid", name, step=3)
    ]
    point = choose(operating_points(_verdicts(answers)))
    assert point
    return point.threshold


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--systems", nargs="+", choices=list(SYSTEMS), default=list(SYSTEMS))
    parser.add_argument("--fold", choices=["valid", "test"], default="test")
    options = parser.parse_args()
    header = ["Questions", "System", "Answers that are right", "Answerable ones answered rightly"]
    table = [[*header, " / ".join(OUTCOMES), "Not the page's words", "Accuracy", "AUROC"]]
    table.append(["---"] * len(table[0]))
    real = [name for name in question_sets(options.fold) if name != "examples"]
    for title, names in (("Real pages", real), ("examples/help", ["examples"])):
        for system in options.systems:
            answers = [each for name in names for each in answered(system, options.fold, name)]
            table.append([title, system, *cells(answers, threshold_of(system))])
    print(*(f"| {' | '.join(row)} |" for row in table), sep="\n")


if __name__ == "__main__":
    main()
