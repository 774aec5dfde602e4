"""llama.cpp as a contestant, through its C interface. It runs in an environment of its own.

It reads the task prompt only once, and drops a sequence when its reply ends, as we do. It takes
the likeliest token with no check, where we also block words and repeats.
"""

import json
from collections.abc import Sequence
from importlib import import_module
from pathlib import Path
from typing import Any

import numpy as np
import safetensors.torch
import torch

from benchmarks.peers import Contestant, Requests, in_batches
from cdg_parlai.engine.backbones.hub import find_file

_ROOM = 512  # tokens for each sequence
_Token = tuple[int, int, int, bool]  # its number, position and sequence, and whether it predicts


def replies(backbone: str, size: int, scratch: str, precision: str) -> Contestant:
    """precision: "F16" or "Q8_0"."""
    file = Path(scratch, f"{precision}.gguf")
    if not file.exists():
        _write_gguf(backbone, file, precision)
    context = _Context(file, size)

    def reply(requests: Requests) -> int:
        ends = [len(each["task"]) + len(each["rest"]) for each in requests]
        left = {row: each["length"] for row, each in enumerate(requests)}
        best, written = context.start(requests), 0
        while True:
            written += len(left)
            step = [(token, ends[row], row, True) for row, token in zip(left, best, strict=True)]
            left = {row: count - 1 for row, count in left.items() if count > 1}
            if not left:
                return written
            best = context.read([each for each in step if each[2] in left])
            ends = [end + 1 for end in ends]

    return in_batches(reply, size)


class _Context:
    def __init__(self, file: Path, size: int) -> None:
        self._api = api = import_module("llama_cpp")
        import_module("llama_cpp._logger").set_verbose(False)
        api.llama_backend_init()
        model = api.llama_model_load_from_file(bytes(file), api.llama_model_default_params())
        settings = api.llama_context_default_params()
        settings.n_ctx = settings.n_batch = _ROOM * size
        settings.n_seq_max = size
        settings.n_threads = settings.n_threads_batch = torch.get_num_threads()
        self._context = api.llama_init_from_model(model, settings)
        self._memory = api.llama_get_memory(self._context)
        self._batch = api.llama_batch_init(_ROOM * size, 0, size)
        self._words = api.llama_vocab_n_tokens(api.llama_model_get_vocab(model))
        self._size, self._known = size, 0

    def start(self, requests: Requests) -> list[int]:
        task = requests[0]["task"]
        if not self._known:
            self.read([(token, at, 0, at == 0) for at, token in enumerate(task)])
            for row in range(1, self._size):
                self._api.llama_memory_seq_cp(self._memory, 0, row, -1, -1)
            self._known = len(task)
        for row in range(self._size):
            self._api.llama_memory_seq_rm(self._memory, row, self._known, -1)
        return self.read(
            [
                (token, self._known + at, row, at == len(each["rest"]) - 1)
                for row, each in enumerate(requests)
                for at, token in enumerate(each["rest"])
            ]
        )

    def read(self, tokens: Sequence[_Token]) -> list[int]:
        """The likeliest token after each of those that predict."""
        batch, batch.n_tokens = self._batch, len(tokens)
        for at, (token, position, row, predicts) in enumerate(tokens):
            batch.token[at], batch.pos[at], batch.logits[at] = token, position, predicts
            batch.n_seq_id[at], batch.seq_id[at][0] = 1, row
        if self._api.llama_decode(self._context, batch):
            raise RuntimeError("llama.cpp could not read a batch")
        places = [at for at, each in enumerate(tokens) if each[3]]
        logits = (self._api.llama_get_logits_ith(self._context, at) for at in places)
        return [int(np.ctypeslib.as_array(each, [self._words]).argmax()) for each in logits]


def _write_gguf(backbone: str, file: Path, precision: str) -> None:
    """A Llama model's own weights, with no tokenizer."""
    gguf = import_module("gguf")
    config: Any = json.loads(Path(str(find_file(backbone, "config.json"))).read_bytes())
    heads = {"q_proj": config["num_attention_heads"], "k_proj": config["num_key_value_heads"]}
    writer = gguf.GGUFWriter(file, "llama")
    writer.add_context_length(config["max_position_embeddings"])
    writer.add_embedding_length(config["hidden_size"])
    writer.add_feed_forward_length(config["intermediate_size"])
    writer.add_block_count(config["num_hidden_layers"])
    writer.add_head_count(heads["q_proj"])
    writer.add_head_count_kv(heads["k_proj"])
    writer.add_layer_norm_rms_eps(config["rms_norm_eps"])
    writer.add_rope_freq_base(config["rope_theta"])
    writer.add_vocab_size(config["vocab_size"])
    writer.add_tokenizer_model("none")
    names = gguf.get_tensor_name_map(gguf.MODEL_ARCH.LLAMA, config["num_hidden_layers"])
    weights = safetensors.torch.load_file(str(find_file(backbone, "model.safetensors")))
    for name, weight in weights.items():
        if count := heads.get(name.split(".")[-2]):  # it rotates neighbours, and not halves
            weight = weight.unflatten(0, (count, 2, -1)).transpose(1, 2).flatten(0, 2)
        kind = gguf.GGMLQuantizationType[precision if weight.dim() == 2 else "F32"]
        stored = gguf.quantize(weight.float().numpy(), kind)
        writer.add_tensor(names.get_name(name, [".weight"]), stored, raw_dtype=kind)
    writer.write_header_to_file()
    writer.write_kv_data_to_file()
    writer.write_tensors_to_file()
    writer.close()
