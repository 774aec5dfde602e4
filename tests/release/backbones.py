"""The tiny backbones under a release's stored models, which must be the same for ever.

So nothing here is trained, and every number comes from NumPy's frozen `RandomState`.
"""

import zlib

import numpy as np
import safetensors.torch
import torch
import transformers
from tokenizers import Regex, Tokenizer, decoders, models, pre_tokenizers, processors

SPECIAL = {"bos": "<s>", "pad": "<pad>", "eos": "</s>", "unk": "<unk>", "mask": "<mask>"}
# Like SmolLM2's, it splits digits first and has one piece for a line break and a space.
# Like Qwen's, it has one for a full stop and a line break.
MERGES = [("Ċ", "Ġ"), (".", "Ċ"), ("?", "Ċ"), *(("Ġ", letter) for letter in "tawiysh")]
WORDS = r" ?\p{L}+| ?[^\s\p{L}\p{N}]+[\r\n]*|\s+(?!\S)|\s+"
SHAPE = {"vocab_size": 272, "hidden_size": 16, "num_hidden_layers": 2, "num_attention_heads": 2}
CAUSAL = SHAPE | {"max_position_embeddings": 256, "bos_token_id": 0, "eos_token_id": 2}
MODELS = {
    "gpt2": (transformers.AutoModelForCausalLM, transformers.GPT2Config(**CAUSAL)),
    "llama": (
        transformers.AutoModelForCausalLM,
        transformers.LlamaConfig(**CAUSAL, intermediate_size=24, num_key_value_heads=1),
    ),
    "encoder": (
        transformers.AutoModel,
        transformers.RobertaConfig(**SHAPE, intermediate_size=24, max_position_embeddings=514),
    ),
    "t5": (
        transformers.AutoModelForSeq2SeqLM,
        transformers.T5Config(**SHAPE, d_kv=8, d_ff=24, decoder_start_token_id=1),
    ),
}


def tokenizer(is_framed):
    pieces = [
        *SPECIAL.values(),
        *sorted(pre_tokenizers.ByteLevel.alphabet()),
        *map("".join, MERGES),
    ]
    made = Tokenizer(models.BPE({piece: at for at, piece in enumerate(pieces)}, MERGES))
    made.pre_tokenizer = pre_tokenizers.Sequence(
        [
            pre_tokenizers.Digits(individual_digits=True),
            pre_tokenizers.Split(Regex(WORDS), "isolated"),
            pre_tokenizers.ByteLevel(add_prefix_space=False, use_regex=False),
        ]
    )
    made.decoder = decoders.ByteLevel()
    if is_framed:
        made.post_processor = processors.RobertaProcessing(("</s>", 2), ("<s>", 0))
    tokens = {f"{name}_token": token for name, token in SPECIAL.items()}
    return transformers.PreTrainedTokenizerFast(tokenizer_object=made, **tokens)


def drawn(name, shape):
    noise = np.random.RandomState(zlib.crc32(name.encode())).standard_normal(shape)
    is_gain = len(shape) == 1 and name.endswith("weight")
    return torch.tensor(is_gain + (0.1 if len(shape) == 1 else 0.3) * noise, dtype=torch.float32)


def write(root):
    for name, (kind, config) in MODELS.items():
        kind.from_config(config).save_pretrained(root / name)
        file = root / name / "model.safetensors"
        shapes = {key: weight.shape for key, weight in safetensors.torch.load_file(file).items()}
        weights = {key: drawn(key, shape) for key, shape in shapes.items()}
        safetensors.torch.save_file(weights, file, {"format": "pt"})
        tokenizer(is_framed=name in ("encoder", "t5")).save_pretrained(root / name)
