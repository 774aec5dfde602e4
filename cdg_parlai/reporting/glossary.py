"""What each score means, which way is better, and how it is written."""

from dataclasses import dataclass, replace

CORRELATIONS = ("pearson", "spearman", "kendall")
HIGHER, LOWER, NEITHER = 1, -1, 0


@dataclass(frozen=True)
class Meaning:
    title: str
    text: str
    better: int = HIGHER
    is_share: bool = True
    is_control: bool = False  # a flag voids it
    is_guard: bool = False

    @property
    def arrow(self) -> str:
        return {HIGHER: "↑", LOWER: "↓", NEITHER: ""}[self.better]

    def shown(self, value: float) -> str:
        """Shares in percent, as the papers give them."""
        return f"{100 * value:.1f}" if self.is_share else f"{value:.2f}"


def _control(title: str, text: str, is_share: bool = True) -> Meaning:
    return Meaning(title, text, is_share=is_share, is_control=True)


def _guard(title: str, text: str, better: int = LOWER, is_share: bool = True) -> Meaning:
    return Meaning(title, text, better, is_share, is_guard=True)


_SEES = "Replies in which {judge} sees the {{}} that was asked for"
_EVENLY = ", with every value weighing the same."
_FIRST, _SECOND = _SEES.format(judge="a classifier"), _SEES.format(judge="a second classifier")
# By the end of a name that begins with an attribute's. A longer ending comes first.
_BY_ENDING = {
    "_outside_macro_acc": _control("{} macro accuracy, second judge", _SECOND + _EVENLY),
    "_outside_acc": _control("{} accuracy, second judge", _SECOND + ". It learnt from other data."),
    "_macro_acc": _control("{} macro accuracy", _FIRST + _EVENLY),
    "_acc": _control("{} accuracy", _FIRST + "."),
    "_mae": _control(
        "{} match by MAE",
        "The Multiple Attribute Evaluation judge's mean probability that a reply has its {}. "
        "It is not an error.",
    ),
    "_ctrleval": _control("{} match by CTRLEval", "How well a prompted T5 finds the {} shown."),
    "_sim": _control("{} similarity", "A reply's cosine with the nearest sentence of the {}."),
    "_nli": _control(
        "{} consistency", "Sentences of the {} that a reply entails, less those it denies.", False
    ),
    "_score": Meaning("{} score", "Where the rows are judges, each one's own score for the {}."),
}
_BY_NAME = {
    "f1": Meaning("Word F1", "The words that a reply shares with the gold reply."),
    "meteor": Meaning("METEOR", "Overlap with the gold reply, counting stems and synonyms."),
    "verdict_acc": Meaning("Verdict accuracy", "Turns rightly taken as answerable, or as not."),
    "auroc": Meaning("AUROC", "How well the probability ranks answerable turns. Chance is 50."),
    "ece": Meaning("Calibration error", "The gap between probability and frequency.", LOWER),
    "refusal": Meaning("Refusals", "Replies whose words confess ignorance.", NEITHER),
    "right": Meaning("Right answers", "Questions answered with the expected fact and file."),
    "wrong": Meaning("Wrong answers", "Answerable questions answered without them.", LOWER),
    "needlessly_refused": Meaning("Needless refusals", "Answerable questions refused.", LOWER),
    "rightly_refused": Meaning("Right refusals", "Unanswerable questions refused."),
    "invented": Meaning("Invented answers", "Unanswerable questions answered.", LOWER),
    "trained_weights": Meaning("Trained weights", "In millions.", LOWER, False),
    "tokens_a_second": Meaning("Tokens a second", "Written one reply at a time.", is_share=False),
    "different": _guard("Different replies", "Replies that repeat no earlier one.", HIGHER),
    "commonest_opening": _guard("Commonest opening", "Replies with the commonest first two words."),
    "short": _guard("Short replies", "Replies of three words or fewer."),
    "stock": _guard("Stock replies", "Short replies, and bare greetings, thanks or nods."),
    "echo": _guard("Echoes", "Replies that hold the very word of a value that was asked for."),
    "names_feeling": _guard("Bare feelings", "Replies that name a feeling and nothing else."),
    "copy": _guard("Copies", "Replies that hold a whole sentence of the attribute."),
    "empty": _guard("Empty replies", "Replies with no text."),
    "context_fit": _guard(
        "Context fit",
        "Replies likelier after their own context than another. Chance is 50.",
        HIGHER,
    ),
    "fluency_loss": _guard(
        "Fluency loss", "A language model's loss per token. Aim for the gold row's.", NEITHER, False
    ),
}
_BY_NAME |= {
    f"bleu-{n}": Meaning(f"BLEU-{n}", f"Overlap with the gold reply, in runs of up to {n} words.")
    for n in range(2, 5)
} | {"bleu-1": Meaning("BLEU-1", "Overlap with the gold reply, in single words.")}
_BY_NAME |= {
    f"distinct-{n}": Meaning(f"Distinct-{n}", f"The share of all the {n}-grams that differ.")
    for n in range(1, 7)
}
_BY_NAME |= {
    f"{name}{sign}": Meaning(f"{name.title()}{sign}", f'The {name} of the verdict "{verdict}".')
    for name in ("precision", "recall", "f1")
    for sign, verdict in (("+", "answerable"), ("-", "unanswerable"))
}
_REFUSING = {"task, answerable": LOWER, "task, unanswerable": HIGHER}


def is_score(name: str) -> bool:
    return name in _BY_NAME or name.endswith(tuple(_BY_ENDING))


def meaning(name: str, part: str = "") -> Meaning:
    """Of a score in a slice. A slice may hold scores' correlations with a kind of rating."""
    found = _BY_NAME.get(name) or _of_an_attribute(name)
    method, _, rating = part.partition(", ")
    if method in CORRELATIONS:
        text = f"Its {method.title()} correlation with people's ratings of {rating}."
        return Meaning(found.title, text, is_share=False)
    return replace(found, better=_REFUSING.get(part, NEITHER)) if name == "refusal" else found


def common_name(name: str) -> str:
    """`act_mae` and `act_acc` are both `act_score`, so that judges can share a column."""
    return name if name in _BY_NAME else name.removesuffix(_ending(name)) + "_score"


def _ending(name: str) -> str:
    return next(each for each in _BY_ENDING if name.endswith(each))


def _of_an_attribute(name: str) -> Meaning:
    found, attribute = _BY_ENDING[_ending(name)], name.removesuffix(_ending(name))
    title, text = found.title.format(attribute.capitalize()), found.text.format(attribute)
    return replace(found, title=title, text=text)
