"""A DCG model that closes another agent's replies with a remark that shows its attributes.

It never sees the question, the passage or the reply. A small model that does will add facts of
its own, and mixing its logits into the reply's changes the facts that are there.
"""

import zlib
from collections.abc import Sequence

from parlai.core.agents import create_agent_from_model_file
from parlai.core.opt import Opt

from cdg_parlai.agents.dcg import DcgAgent
from cdg_parlai.agents.decoder import Decoder
from cdg_parlai.agents.saved import check_model_file
from cdg_parlai.errors import CdgError
from cdg_parlai.modeling.generator import Turn

# What it is told that the user said, after an answer and after a refusal.
_REACTIONS = {
    True: ("Oh, I see.", "So that's how it is.", "Good to know.", "Well, now I know."),
    False: ("So you can't help me.", "I hoped you would know.", "That's a pity.", "Never mind."),
}
_VERDICTS = ("yes", "yeah", "no")  # they would read as an answer
_MOST_TOKENS = 24


class Style:
    def __init__(self, opt: Opt) -> None:
        self.name = opt["style_model"]
        check_model_file(self.name, opt["datapath"])
        shared = {key: opt[key] for key in ("datapath", "dtype", "no_cuda", "gpu", "quantize")}
        self.agent = create_agent_from_model_file(self.name, shared | {"datatype": "test"})
        if not isinstance(self.agent, DcgAgent):
            raise CdgError(f"--style-model {self.name} should be a cdg_parlai:dcg model")
        self._decoder = Decoder(self.agent.opt, self.agent.vocabulary, self.agent.device, _VERDICTS)

    def check_backbone(self, fingerprint: str, opt: Opt) -> None:
        if self.agent.fingerprint != fingerprint:
            raise CdgError(
                f"--style-model {self.name} sits on {self.agent.opt['backbone']}; it should sit on "
                f"this model's backbone, {opt['backbone']}"
            )

    def remarks(self, turns: Sequence[Turn], verdicts: Sequence[bool]) -> list[str]:
        vocabulary, blind = self.agent.vocabulary, []
        for turn, verdict in zip(turns, verdicts, strict=True):
            reactions = _REACTIONS[verdict]
            said = reactions[zlib.crc32(str(turn.history).encode()) % len(reactions)]
            history = vocabulary.transcript([said])
            blind.append(Turn(history, attributes=turn.attributes))
        histories = [turn.history for turn in blind]
        found = self._decoder(self.agent.start_replies(blind), histories, _MOST_TOKENS)
        return [self.agent.dict.vec2txt(each[0].tokens) for each in found]
