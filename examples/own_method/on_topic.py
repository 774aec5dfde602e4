"""A reranker of one's own: of several samples, send the one that takes up the partner's words."""

import re

from cdg_parlai import Candidate, DcgAgent, Request, Reranker


def long_words(text: str) -> set[str]:
    return set(re.findall(r"\w{4,}", text.lower()))


class SharedWords(Reranker):
    def __call__(self, request: Request, candidate: Candidate) -> float:
        shared = long_words(candidate.text) & long_words(request.history[-1])
        return candidate.score + 2 * len(shared)


class OnTopicAgent(DcgAgent):
    """Run it with several candidates, as with --inference nucleus --beam-size 8."""

    def reranker(self) -> Reranker:
        return SharedWords()
