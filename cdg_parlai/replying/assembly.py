"""Which stages a `fallback` model answers with, as its settings say."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

from cdg_parlai.core.attributes import Schema
from cdg_parlai.core.errors import CdgError
from cdg_parlai.core.evidence import Evidence
from cdg_parlai.core.exchange import Request
from cdg_parlai.engine.text.vocabulary import MAX_CHARACTERS_PER_TOKEN
from cdg_parlai.methods.fallback_method import FallbackMethod, VerdictMethod
from cdg_parlai.replying.answer import Read, Reading
from cdg_parlai.replying.close_reading import CloseReading, by_odds_and_search
from cdg_parlai.replying.control_tokens import ControlTokens
from cdg_parlai.replying.pinning import Pinning
from cdg_parlai.replying.pins import PinSheet
from cdg_parlai.replying.quoting import Quoting, Reword
from cdg_parlai.retrieval.likeness import by_words
from cdg_parlai.retrieval.searcher import Searcher


def stages(tokens: ControlTokens, searcher: Searcher, settings: FallbackMethod) -> dict[str, Any]:
    """Those that differ from the paper's, as an answerer's fields."""
    reader = CloseReading(settings)
    is_quoted = settings.wording != "unchecked"
    if settings.verdict == "reader" or not settings.verdict_only:
        _ = reader.model  # a missing model fails now, not at the first turn

    def search(request: Request, settings: VerdictMethod) -> list[Evidence]:
        return searcher.search(request.knowledge or "", request.history, settings.passages)

    def search_if_long(request: Request, settings: VerdictMethod) -> list[Evidence] | None:
        budget = settings.knowledge_truncate
        text = (request.knowledge or "")[: (budget + 1) * MAX_CHARACTERS_PER_TOKEN]
        is_whole = (
            text == request.knowledge and len(tokens.model.vocabulary.encode_turn(text)) <= budget
        )
        return None if is_whole else search(request, settings)

    def judge(requests: Sequence[Request], settings: VerdictMethod) -> Reading:
        return tokens.read(requests, settings.silent())  # no reply goes on from its pass

    found: dict[str, Any] = {"search": search, "read": reader, "prefer": by_odds_and_search}
    if settings.verdict == "control_token":
        found = {"search": search_if_long, "read": judge}
    if is_quoted:
        found["word"] = Quoting(reader, search)
    if settings.wording == "checked" or settings.wording_model:
        found["word"] = _with_rewording(found["word"], tokens.reword, settings)
    if settings.wording_model:
        found["schema"] = Schema({}, is_open=True)
    return found


def pinning(searcher: Searcher, read: Read, settings: FallbackMethod) -> Pinning:
    """read: the answerer's own stage, which also judges whether a pin answers."""
    if (file := settings.pins_file) and settings.knowledge_file:
        documents = Path(settings.knowledge_file).expanduser().resolve()
        if file.resolve().is_relative_to(documents):
            raise CdgError(f"--pins {file} would be read as a document; keep it beside them")
    if file and settings.pins and (file.suffix.lower() != ".csv" or not file.is_file()):
        raise CdgError(f'--pins {file} should be a .csv file that begins "question,answer"')
    return Pinning(PinSheet(file) if file else None, lambda: searcher.embed or by_words, read)


def _with_rewording(quoting: Quoting, own: Reword, settings: FallbackMethod) -> Quoting:
    # Imported only now, since transformers would slow a start that needs none of it.
    from cdg_parlai.engine.encoders import CrossEncoder
    from cdg_parlai.replying.faithfulness import Faithfulness
    from cdg_parlai.replying.rewording import Reworder

    entailment = CrossEncoder("--entailment-model", settings.entailment_model, settings.device)
    reword = Reworder.load(settings) if settings.wording_model else own
    return replace(quoting, reword=reword, is_faithful=Faithfulness(entailment))
