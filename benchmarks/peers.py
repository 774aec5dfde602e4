"""The other ways to write replies. Each imports its library itself: they share no environment."""

import json
import os
from collections.abc import Callable
from importlib import import_module
from itertools import chain
from pathlib import Path
from typing import Any

import torch
from torch import Tensor
from torch.nn.utils.rnn import pad_sequence

from cdg_parlai.engine.hardware import DTYPES

Requests = list[dict[str, Any]]
Contestant = Callable[[Requests], dict[str, float]]


def generate(backbone: str, size: int, device: str, precision: str) -> Contestant:
    model = import_module("transformers").AutoModelForCausalLM.from_pretrained(backbone)
    model = model.to(device, DTYPES[precision]).eval()
    end = model.config.eos_token_id

    def reply(requests: Requests) -> int:
        rows = [torch.tensor(each["task"] + each["rest"], device=device) for each in requests]
        tokens = pad_sequence(rows, batch_first=True, padding_value=-1, padding_side="left")
        lengths = torch.tensor([each["length"] for each in requests], device=device)
        replies = model.generate(
            tokens.clamp(min=0),
            attention_mask=(tokens >= 0).long(),
            do_sample=False,
            max_new_tokens=max(each["length"] for each in requests),
            pad_token_id=end,
            logits_processor=[
                lambda all, scores: _pace(scores, end, lengths + tokens.shape[1] - all.shape[1])
            ],
        )[:, tokens.shape[1] :]
        return int((replies != end).sum()) + len(requests)

    return in_batches(reply, size)


def parlai_agent(backbone: str, size: int, scratch: str) -> Contestant:
    import_module("parlai.utils.logging").set_log_level("ERROR")
    import_module("transformers").logging.set_verbosity_error()
    flags = {"model": "hugging_face/gpt2", "model_name": backbone, "datapath": scratch}
    parser = import_module("parlai.core.params").ParlaiParser(add_model_args=True)
    opt = parser.parse_kwargs(**flags, batchsize=size, datatype="test", loglevel="error")
    agent = import_module("parlai.core.agents").create_agent(opt)

    def reply(requests: Requests) -> int:
        left = torch.tensor([each["length"] + 1 for each in requests])
        texts = [agent.dict.hf_tokenizer.decode(each["task"] + each["rest"]) for each in requests]
        with agent.model.lm_head.register_forward_hook(
            lambda _, __, scores: _pace(scores[:, 0], agent.END_IDX, left.sub_(1))[:, None]
        ):
            agent.batch_respond([{"text": text} for text in texts])
        return sum(each.value() - 1 for each in agent._local_metrics["gen_n_toks"])

    return in_batches(reply, size)


def ctranslate2(backbone: str, size: int, scratch: str, precision: str) -> Contestant:
    library, folder = import_module("ctranslate2"), Path(scratch, f"ctranslate2-{precision}")
    if not folder.exists():
        library.converters.TransformersConverter(backbone).convert(str(folder))
    threads = torch.get_num_threads()
    generator = library.Generator(str(folder), compute_type=precision, intra_threads=threads)
    names = import_module("transformers").AutoTokenizer.from_pretrained(backbone)

    def reply(requests: Requests) -> int:
        left = [each["length"] for each in requests]

        def is_done(step: Any) -> bool:
            left[step.batch_id] -= 1
            return left[step.batch_id] <= 0

        generator.generate_batch(
            [names.convert_ids_to_tokens(each["rest"]) for each in requests],
            static_prompt=names.convert_ids_to_tokens(requests[0]["task"]),
            include_prompt_in_result=False,
            end_token=[],
            callback=is_done,
        )
        return sum(each["length"] for each in requests) - sum(left)

    return in_batches(reply, size)


def haystack(passages: str, models: list[str]) -> Callable[[Any], None]:
    """passages: a JSON file of their texts. models: the embedder and the reranker."""
    os.environ["HAYSTACK_TELEMETRY_ENABLED"] = "False"
    peer = import_module("projects.fallback.haystack_peer")
    pipeline = peer.build(json.loads(Path(passages).read_bytes()), *models)

    def answer(batches: list[Requests]) -> None:
        for turn in chain(*batches):
            peer.answer(pipeline, turn["text"].rpartition("\n")[2])

    return answer


def _pace(scores: Tensor, end: int, left: Tensor) -> Tensor:
    scores[:, end] = (left <= 1) * 2e4 - 1e4
    return scores


def in_batches(reply: Callable[[Requests], int], size: int) -> Contestant:
    return lambda requests: {
        "Tokens": sum(reply(requests[at : at + size]) for at in range(0, len(requests), size))
    }
