"""A DCG model that closes another model's replies with a remark that shows its attributes.

It chooses among set remarks, and never sees the question, the passage or the reply. A small model
that writes freely adds facts of its own, and mixing its logits into the reply's changes them.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import torch

from cdg_parlai.core.attributes import Attributes, Schema
from cdg_parlai.core.errors import CdgError
from cdg_parlai.core.exchange import Reply, Request
from cdg_parlai.core.model_files import is_our_model
from cdg_parlai.core.small_talk import is_small_talk
from cdg_parlai.engine.backbones.adapter import Adapter
from cdg_parlai.engine.checkpoint import Checkpoint
from cdg_parlai.methods.catalogue import load_model, open_model
from cdg_parlai.methods.dcg_method import DcgMethod
from cdg_parlai.methods.fallback_method import FallbackMethod, VerdictMethod
from cdg_parlai.methods.generator import Generator, Turn
from cdg_parlai.replying.answer import set_text
from cdg_parlai.replying.courtesy import CLOSINGS

# What it is told that the user said, after an answer and after a refusal.
_REACTIONS = {True: "Oh, I see.", False: "So you can't help me."}


@dataclass(frozen=True)
class Style:
    """One of an answerer's checks."""

    model: Generator
    settings: DcgMethod
    schema: Schema

    @classmethod
    def load(cls, path: str, host: Generator, host_settings: FallbackMethod) -> "Style":
        machine = {key: vars(host_settings)[key] for key in ("dtype", "no_cuda", "gpu", "quantize")}
        if not is_our_model(path) or Checkpoint.peek(path).agent != DcgMethod.NAME:
            raise CdgError(f"--style-model {path} should be a cdg_parlai:dcg model")
        settings, checkpoint = open_model(path, **machine)
        assert isinstance(settings, DcgMethod)
        if checkpoint.backbone_fingerprint != host.fingerprint:
            raise CdgError(
                f"--style-model {path} sits on {settings.backbone}; it should sit on this "
                f"model's backbone, {host_settings.backbone}"
            )
        settings = replace(settings, backbone=host_settings.backbone)
        # The host's matrices are then no longer the pretrained ones.
        if host_settings.tunes_backbone or host.backbone.IS_INT8:
            model = load_model(settings, checkpoint, path)
        else:
            model = _on_the_backbone_of(host, settings, checkpoint, path)
        assert isinstance(model, Generator)
        return cls(model, settings, model.schema)

    def __call__(
        self, requests: Sequence[Request], replies: Sequence[Reply], settings: VerdictMethod
    ) -> list[Reply]:
        return [
            self._closed(reply, request) if _is_open(request, reply, settings) else reply
            for request, reply in zip(requests, replies, strict=True)
        ]

    def gains(self, attributes: Attributes, is_answer: bool) -> dict[str, float]:
        """log P(remark | attributes) - log P(remark). Likelihood alone would pick the shortest."""
        history = self.model.vocabulary.transcript([_REACTIONS[is_answer]])
        turns = [
            Turn(history, self.model.reply_tokens(remark), given)
            for given in (attributes, {})
            for remark in CLOSINGS[is_answer]
        ]
        parts = self.model.passes(turns, self.settings.tokens_per_pass)
        scores = torch.stack([each.log_probs.sum() for part in parts for each in part.replies])
        steered, plain = scores.view(2, -1)
        return dict(zip(CLOSINGS[is_answer], (steered - plain).tolist(), strict=True))

    def _closed(self, reply: Reply, request: Request) -> Reply:
        text, gains = reply.text, self.gains(dict(request.attributes), bool(reply.answerable))
        unsaid = [each for each in gains if each.lower()[:-1] not in text.lower()]
        remark = max(unsaid, key=gains.__getitem__, default="")
        gap = "\n" if "\n" in text or text[-1] not in ".!?" else " "
        return replace(reply, text=(text + gap + remark).rstrip())


def _is_open(request: Request, reply: Reply, settings: VerdictMethod) -> bool:
    """Not small talk or a set text, nor a reply that was cut short or that nobody waits for."""
    is_set = set_text(request, bool(reply.answerable), settings) or is_small_talk(
        request.history[-1]
    )
    if is_set or not (reply.text and request.attributes):
        return False
    tokens = reply.candidates[0].tokens if reply.candidates else 0
    return not request.listener or request.listener(reply.text, tokens)


def _on_the_backbone_of(
    host: Generator, settings: DcgMethod, checkpoint: Checkpoint, path: str
) -> Generator:
    """The host's matrices hold its own adapter, which the style's takes back out."""
    backbone = host.backbone.twin()
    backbone.remember_prompts()
    schema = settings.known_attributes(checkpoint)
    model = settings.load(schema, checkpoint, path, loaded=(backbone, host.fingerprint))
    assert isinstance(model, Generator)
    assert host.adapter
    model.adapter = model.adapter or Adapter(backbone, rank=0).to(backbone.device)
    model.adapter.cancel(host.adapter)
    return model
