"""Writing replies: ours through `batch_respond`, against peers that get the same tokens.

Everyone searches greedily, and is made to end each reply at the length of the corpus's own.
"""

import timeit
from contextlib import redirect_stdout
from dataclasses import replace
from io import StringIO
from typing import Any

import torch
from parlai.core.agents import create_agent_from_model_file
from parlai.scripts.eval_model import EvalModel

from benchmarks import contest
from benchmarks.contest import Contestant
from benchmarks.environments import python_of
from benchmarks.workload import Workload
from cdg_parlai.engine.int8 import IS_INSTALLED
from cdg_parlai.methods.prompts import task_words

SHIPPED = "zoo:cdg_parlai/dailydialog/model"
REPLIES_PER_ROUND = {16: 16, 1: 8}  # by batch size
_READS_ONLY = {"no_cuda": True, "quantize": "none"}


def compare(workload: Workload) -> None:
    model = workload.untrained_model()
    for size in REPLIES_PER_ROUND:
        for precision in workload.precisions:
            field = _Field(workload, model, size, precision)
            contestants = field.generate() | field.ours()
            if precision == "fp32":
                contestants |= field.int8() | field.others()
            results = field.run(contestants | field.guided())
            contest.print_table(
                f"Batch {size}, {precision}", _only(results, *contestants), "Tokens"
            )
            guided = _only(results, "Ours", *field.guided())
            contest.print_table(f"Guidance at batch {size}, {precision}", guided)
    _print_int8_perplexity(workload, model)


def compare_shipped(workload: Workload) -> None:
    """Also with a turn of one word and a long reply, where nearly all the time goes to writing."""
    for size in REPLIES_PER_ROUND:
        field = _Field(workload, SHIPPED, size, "fp32")
        contestants = field.llama("Q8_0") | field.int8() | field.llama("F16") | field.ours()
        results = field.run(contestants | field.generate())
        contest.print_table(f"`dailydialog`, batch {size}", results, "Tokens", "Tokens a second")
        if fastest := field.llama("Q8_0") | field.int8():
            results = field.run(fastest, only_writes=True)
            contest.print_table(f"Long replies, batch {size}", results, "Tokens a second")
    print(f"\nMemory is read at {_bandwidth() / 1e9:.1f} GB a second")
    _print_int8_perplexity(workload, SHIPPED)


def _bandwidth() -> float:
    """In bytes a second, at best. A lone reply reads every weight for each token."""
    block = torch.ones(2**27)
    return block.nbytes / min(timeit.repeat(block.sum, number=1, repeat=10))


class _Field:
    """The contestants for one model, batch size and precision."""

    def __init__(self, workload: Workload, model: str, size: int, precision: str) -> None:
        self._workload, self._model, self._size, self._precision = workload, model, size, precision
        self._agent = create_agent_from_model_file(model, workload.flags | _READS_ONLY)
        self._peer = {"backbone": self._agent.opt["backbone"], "size": size}

    def ours(self) -> dict[str, Contestant]:
        return {"Ours": self._ours()}

    def int8(self) -> dict[str, Contestant]:
        return {"Ours, int8": self._ours(quantize="int8")} if _has_int8(self._workload) else {}

    def guided(self) -> dict[str, Contestant]:
        return {
            f"`{contrast}`": self._ours(guidance=2.0, guidance_contrast=contrast)
            for contrast in ("left-out", "posterior")
        }

    def generate(self) -> dict[str, Contestant]:
        settings = {"device": self._workload.device, "precision": self._precision}
        return {"`generate`": Contestant("peers.generate", self._peer | settings)}

    def llama(self, precision: str) -> dict[str, Contestant]:
        workload = self._workload
        if not workload.peers or workload.device != "cpu":
            return {}
        settings = self._peer | {"scratch": workload.scratch, "precision": precision}
        python = python_of(workload.peers, "llama")
        return {f"llama.cpp, {precision}": Contestant("llama.replies", settings, python)}

    def others(self) -> dict[str, Contestant]:
        workload = self._workload
        if not workload.peers or workload.device != "cpu":
            return {}
        old, current = (python_of(workload.peers, name) for name in ("parlai", "current"))
        settings = self._peer | {"scratch": workload.scratch}
        return {"ParlAI's GPT-2 agent": Contestant("peers.parlai_agent", settings, old)} | {
            f"Ceiling: CTranslate2, {kind}": Contestant(
                "peers.ctranslate2", settings | {"precision": kind}, current
            )
            for kind in ("float32", "int8")
        }

    def run(self, contestants: dict[str, Contestant], only_writes: bool = False) -> contest.Results:
        count = self._size if only_writes else REPLIES_PER_ROUND[self._size]
        examples = self._workload.examples(count * (1 + self._workload.rounds))
        if only_writes:
            examples = [replace(each, history=("Hi!",), response="word " * 99) for each in examples]
        requests = [self._request(each) for each in examples]
        jobs = [requests[at : at + count] for at in range(count, len(requests), count)]
        # Every number of rows once, since kernels are compiled for each.
        short = self._request(replace(examples[0], history=("Hi!",)))
        warm_up = [short | {"length": 2 + row} for row in range(self._size)]
        return contest.run(contestants, warm_up, jobs)

    def _ours(self, **flags: Any) -> Contestant:
        usual = self._workload.flags | {"dtype": self._precision, "guidance": 0.0}
        settings = {"model": self._model, "size": self._size, "flags": usual | flags}
        return Contestant("replying.batches", settings)

    def _request(self, example: Any) -> dict[str, Any]:
        agent, vocabulary = self._agent, self._agent.vocabulary
        message = {"text": "\n".join(example.history), "attributes": example.attributes}
        _, (turn,) = agent.read([agent.clone().observe(message | {"episode_done": True})])
        attributes = agent.model.conditioner.tokens(turn.attributes)
        reply = vocabulary.encode_turn(example.response)
        return {
            "message": message,
            "task": [*vocabulary.start, *task_words(vocabulary, len(agent.model.task_prompt))],
            "rest": [*turn.history, *attributes, *vocabulary.cue],
            "length": min(len(reply) + 1, agent.label_truncate),  # with the end token
        }


def _print_int8_perplexity(workload: Workload, model: str) -> None:
    def perplexity(quantize: str) -> float:
        flags = {"task": workload.task, "num_examples": 128, "batchsize": 16, "dtype": "fp32"}
        flags |= {"skip_generation": True, "loglevel": "error", "quantize": quantize}
        with redirect_stdout(StringIO()):
            return EvalModel.main(**workload.flags | flags, model_file=model)["ppl"].value()

    if _has_int8(workload):
        plain, int8 = perplexity("none"), perplexity("int8")
        print(f"\nPerplexity: {plain:.2f} in fp32, {int8:.2f} in int8 ({int8 / plain - 1:+.1%})")


def _has_int8(workload: Workload) -> bool:
    return IS_INSTALLED and workload.device == "cpu"


def _only(results: contest.Results, *names: str) -> contest.Results:
    return {name: results[name] for name in names}
