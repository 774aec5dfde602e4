"""The base of the agents that give a verdict first, and reply under its control token."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import torch
from parlai.core.opt import Opt
from parlai.core.params import ParlaiParser
from parlai.core.torch_agent import Batch, Output
from parlai.utils import logging

from cdg_parlai.agents.grounded import GroundedAgent
from cdg_parlai.compat.flags import check_range, given, is_training_script
from cdg_parlai.modeling.fallback import ANS, UNANS, Fallback
from cdg_parlai.modeling.generator import Turn

_MOST_PASSAGES = 50


class VerdictAgent(GroundedAgent):
    REMEMBERED = (
        *GroundedAgent.REMEMBERED,
        *("control_decoding", "answerable_threshold", "fallback_text", "answer_small_talk"),
        "passages",
    )
    TRAINING_FIELD = "answerable"

    model: Fallback

    @classmethod
    def add_cmdline_args(cls, parser: ParlaiParser, partial_opt: Opt | None = None) -> ParlaiParser:
        super().add_cmdline_args(parser, partial_opt)
        _add_reply_flags(parser)
        if is_training_script(partial_opt):
            parser.set_defaults(validation_metric="verdict_loss")
        return parser

    def _complete_settings(self, opt: Opt) -> None:
        check_range(opt, "answerable_threshold", 0, 1)
        check_range(opt, "passages", 1, _MOST_PASSAGES)
        if opt["control_decoding"] == "unhindered" and "answerable_threshold" in given(opt):
            logging.warning("--answerable-threshold has no effect with unhindered decoding")
        super()._complete_settings(opt)

    def choose_passage(self, turns: Sequence[Turn]) -> int:
        return int(np.argmax(self.model.answerable(turns)))

    def eval_step(self, batch: Batch) -> Output | None:
        if batch.text_vec is None:
            return None
        if self.opt["verdict_only"] and not hasattr(self, "optimizer"):
            output = Output([""] * batch.batchsize)  # nor is the gold reply scored
        else:
            output = super().eval_step(batch)
        if "answerable" not in output:
            output.update(self._verdicts(self.model.answerable(batch.turns)))
        return self.cite(batch, output)

    def write_replies(self, batch: Batch) -> dict[str, Any]:
        probabilities, start_under = self.model.start(batch.turns)
        verdicts = self._verdicts(probabilities)
        texts = [self.set_text(batch, *each) for each in enumerate(verdicts["answerable"])]
        controls = {
            index: ANS if answerable else UNANS
            for index, answerable in enumerate(verdicts["answerable"])
            if not texts[index].strip()
        }
        if controls:
            found = self.decode(batch, start_under(controls), list(controls))
            for index, replies in zip(controls, found, strict=True):
                texts[index] = replies[0][0]
        return verdicts | {"text": texts}

    def set_text(self, batch: Batch, index: int, answerable: bool) -> str:
        """What to say in place of a generated reply, if anything."""
        if not answerable:
            return self.opt["fallback_text"]
        if not self.opt["quote"] or batch.turns[index].is_small_talk:
            return ""
        passage = batch.passages[index]
        return passage.text if passage else " ".join(batch.messages[index]["knowledge"].split())

    def _verdicts(self, probabilities: Sequence[float]) -> dict[str, Any]:
        if self.opt["control_decoding"] == "bottleneck":
            verdicts = [each > self.opt["answerable_threshold"] for each in probabilities]
        else:
            # Columns in the order of UNANS and ANS.
            log_probs = torch.tensor([[1 - each, each] for each in probabilities]).log()
            verdicts = [control == ANS for control in self.decoder.draw(log_probs)]
        return {"answerable": verdicts, "answerable_prob": probabilities}


def _add_reply_flags(parser: ParlaiParser) -> None:
    group = parser.add_argument_group("Fallback replies")
    group.add_argument(
        "--passages",
        type=int,
        default=3,
        help="How many of the search's best passages the model reads, to answer from one.",
    )
    group.add_argument(
        "--quote",
        type="bool",
        default=False,
        help="Answer with the passage's own words, and generate none.",
    )
    group.add_argument(
        "--control-decoding",
        default="bottleneck",
        choices=["bottleneck", "unhindered"],
        help="Choose the control token by the threshold, or sample it from the nucleus.",
    )
    group.add_argument(
        "--answerable-threshold",
        type=float,
        default=0.5,
        help="Answer only when answerable_prob is above this.",
    )
    group.add_argument(
        "--answer-small-talk",
        type="bool",
        default=True,
        help="Always answer greetings and thanks. The paper leaves them to the model.",
    )
    group.add_argument(
        "--fallback-text", default="", help="Say exactly this in place of a generated fallback."
    )
    group.add_argument(
        "--verdict-only",
        type="bool",
        default=False,
        help="Give answerable and answerable_prob with an empty text, to gate another bot.",
    )
