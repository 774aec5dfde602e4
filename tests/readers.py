"""Tiny random models of the kinds that judge: an encoder, two NLI models, a T5 and a BART."""

import torch
import transformers
from tokenizers import ByteLevelBPETokenizer, processors

from cdg_parlai.tasks import sample

SPECIAL = {"bos": "<s>", "pad": "<pad>", "eos": "</s>", "unk": "<unk>", "mask": "<mask>"}
_ENCODER = {
    "vocab_size": 512,
    "hidden_size": 32,
    "intermediate_size": 48,
    "num_hidden_layers": 2,
    "num_attention_heads": 4,
    "type_vocab_size": 1,
    "max_position_embeddings": 514,
    "initializer_range": 0.3,
}
_LABELS = dict(enumerate(["CONTRADICTION", "NEUTRAL", "ENTAILMENT"]))
_THIRD_DEBERTA = {
    "type_vocab_size": 0,
    "max_position_embeddings": 512,
    "pooler_hidden_size": 32,
    "relative_attention": True,
    "position_buckets": 16,
    "position_biased_input": False,
    "pos_att_type": ["p2c", "c2p"],
    "share_att_key": True,
    "norm_rel_ebd": "layer_norm",
}
_BART_SIDE = {"layers": 1, "attention_heads": 4, "ffn_dim": 48}
MODELS = {
    "encoder": (transformers.AutoModel, transformers.RobertaConfig(**_ENCODER)),
    "nli": (
        transformers.AutoModelForSequenceClassification,
        transformers.RobertaConfig(**_ENCODER, id2label=_LABELS),
    ),
    "deberta": (
        transformers.AutoModelForSequenceClassification,
        transformers.DebertaV2Config(**_ENCODER | _THIRD_DEBERTA, id2label=_LABELS),
    ),
    "t5": (
        transformers.AutoModelForSeq2SeqLM,
        transformers.T5Config(
            vocab_size=512, d_model=32, d_kv=8, d_ff=48, num_layers=2, decoder_start_token_id=1
        ),
    ),
    "bart": (
        transformers.AutoModelForSeq2SeqLM,
        transformers.BartConfig(
            vocab_size=512,
            d_model=32,
            init_std=0.3,
            **{f"{side}_{k}": v for side in ("encoder", "decoder") for k, v in _BART_SIDE.items()},
        ),
    ),
}


def write(root):
    bpe = ByteLevelBPETokenizer()
    texts = [example.response for example in sample.load()["train"]]
    bpe.train_from_iterator(texts, 512, special_tokens=list(SPECIAL.values()), show_progress=False)
    bpe.post_processor = processors.RobertaProcessing(("</s>", 2), ("<s>", 0))
    bpe.save(str(root / "bpe.json"))
    tokenizer = transformers.PreTrainedTokenizerFast(
        tokenizer_file=str(root / "bpe.json"),
        **{f"{name}_token": token for name, token in SPECIAL.items()},
    )
    for name, (kind, config) in MODELS.items():
        torch.manual_seed(0)
        kind.from_config(config).save_pretrained(root / name)
        tokenizer.save_pretrained(root / name)
    return {name: str(root / name) for name in MODELS}
