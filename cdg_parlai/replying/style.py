"""A DCG model that closes another model's replies with a remark that shows its attributes.

It never sees the question, the passage or the reply. A small model that does will add facts of
its own, and mixing its logits into the reply's changes the facts that are there.
"""

import zlib
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

from cdg_parlai.core.errors import CdgError
from cdg_parlai.core.exchange import Reply, Request
from cdg_parlai.core.model_files import is_our_model
from cdg_parlai.core.small_talk import is_small_talk
from cdg_parlai.core.statements import statements
from cdg_parlai.engine.backbones.adapter import Adapter
from cdg_parlai.engine.checkpoint import Checkpoint
from cdg_parlai.methods.catalogue import load_model, open_model
from cdg_parlai.methods.dcg_method import DcgMethod
from cdg_parlai.methods.fallback_method import FallbackMethod, VerdictMethod
from cdg_parlai.methods.generator import Generator
from cdg_parlai.replying.answer import set_text
from cdg_parlai.replying.courtesy import is_remark
from cdg_parlai.replying.steer import Steerer
from cdg_parlai.replying.turns import steered_turn
from cdg_parlai.replying.writer import Writer

# What it is told that the user said, after an answer and after a refusal.
_REACTIONS = {
    True: ("Oh, I see.", "So that's how it is.", "Good to know.", "Well, now I know."),
    False: ("So you can't help me.", "I hoped you would know.", "That's a pity.", "Never mind."),
}
_VERDICTS = ("yes", "yeah", "no")  # they would read as an answer
_DECODING: dict[str, Any] = {"label_truncate": 12, "inference": "beam", "beam_size": 6}


@dataclass(frozen=True)
class Style:
    """One of an answerer's checks. host: the model whose replies it closes."""

    steerer: Steerer
    host: Generator
    host_settings: FallbackMethod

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
        settings = replace(settings, backbone=host_settings.backbone, **_DECODING)
        if host_settings.tunes_backbone:  # its matrices are then no longer the pretrained ones
            model = load_model(settings, checkpoint, path)
        else:
            model = _on_the_backbone_of(host, settings, checkpoint, path)
        assert isinstance(model, Generator)
        write = Writer(model, settings, _VERDICTS)
        steerer = Steerer(model=model, settings=settings, schema=model.schema, write=write)
        return cls(steerer, host, host_settings)

    def __call__(
        self, requests: Sequence[Request], replies: Sequence[Reply], settings: VerdictMethod
    ) -> list[Reply]:
        pairs = enumerate(zip(requests, replies, strict=True))
        styled = [at for at, pair in pairs if _is_open(*pair, settings)]
        remarks = self.steerer.reply([self._blind(requests[at], replies[at]) for at in styled])
        closed = list(replies)
        for at, remark in zip(styled, remarks, strict=True):
            text = closed[at].text
            if fitting := _fitting(remark, closed[at]):
                gap = "\n" if "\n" in text or text[-1] not in ".!?" else " "
                closed[at] = replace(closed[at], text=text + gap + fitting)
        return closed

    def _blind(self, request: Request, reply: Reply) -> Request:
        reactions = _REACTIONS[bool(reply.answerable)]
        read = steered_turn(self.host.vocabulary, request, self.host_settings.text_truncate)
        said = reactions[zlib.crc32(str(read.history).encode()) % len(reactions)]
        return Request((said,), request.attributes, seed=request.seed)


def _is_open(request: Request, reply: Reply, settings: VerdictMethod) -> bool:
    """Not small talk or a set text, nor a reply that was cut short or that nobody waits for."""
    is_set = set_text(request, bool(reply.answerable), settings) or is_small_talk(
        request.history[-1]
    )
    if is_set or not (reply.text and request.attributes):
        return False
    tokens = reply.candidates[0].tokens if reply.candidates else 0
    return not request.listener or request.listener(reply.text, tokens)


def _fitting(remark: Reply, reply: Reply) -> str:
    """The first sentence, or else opening clause, that states no fact and fits the reply."""
    texts = [each.text for each in remark.candidates]
    sentences = [text[slice(*span)] for text in texts for span in statements(text)]
    openings = [f"{text.partition(',')[0]}." for text in texts if "," in text]
    fitting = (each for each in sentences + openings if is_remark(each, bool(reply.answerable)))
    return next((each for each in fitting if each.lower()[:-1] not in reply.text.lower()), "")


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
