"""A study's results, from the ratings of the raters who passed the checks."""

from collections import defaultdict
from collections.abc import Callable, Hashable, Iterable, Sequence
from itertools import combinations
from statistics import fmean
from typing import Any, TypeVar

from scipy import stats

from cdg_parlai.crowdsourcing import forms, statistics
from cdg_parlai.crowdsourcing.ratings import Rating, failed_raters, ratings
from cdg_parlai.crowdsourcing.study import Study

FORMAT, VERSION = "cdg_parlai study results", 1
_Key = TypeVar("_Key", bound=Hashable)


def analyse(study: Study, failed_share: float) -> dict[str, Any]:
    kept = [each for each in ratings(study, failed_share) if each.is_kept]
    results: dict[str, Any] = {"format": FORMAT, "version": VERSION, "protocol": study.protocol}
    results["raters"] = len({each.rater for each in kept})
    results["failed_raters"] = {
        rater: {"failed": own.count(False), "checks": len(own)}
        for rater, own in failed_raters(study, failed_share).items()
    }
    if study.protocol == "pairwise":
        first = (each for each in kept if each.system == study.systems[0])
        by_contest = grouped(first, lambda each: (each.against, each.question))
        return results | {"wins": list(map(_wins, by_contest.values()))}
    by_question = grouped(kept, lambda each: each.question)
    scales = {name: _scale(study, own) for name, own in by_question.items()}
    return results | {"scales": scales}


def grouped(found: Iterable[Rating], key: Callable[[Rating], _Key]) -> dict[_Key, list[Rating]]:
    groups = defaultdict(list)
    for rating in found:
        groups[key(rating)].append(rating)
    return dict(groups)


def _scale(study: Study, found: Sequence[Rating]) -> dict[str, Any]:
    """An example's raters are averaged first, as are a chat's turns: neither are independent."""
    is_chat, top = study.protocol == "chat", forms.top_of_scale(found[0].question)
    by_system = grouped(found, lambda each: each.system)
    means = {
        system: {
            unit: fmean(each.value for each in own)
            for unit, own in grouped(
                by_system[system], lambda r: (r.item, is_chat and r.rater)
            ).items()
        }
        for system in study.systems
        if system in by_system
    }
    # A text that several systems gave was rated once.
    replies = grouped(found, lambda each: (each.item, each.response)).values()
    units = [list({each.rater: each.value for each in own}.values()) for own in replies]
    return {
        "systems": {system: _mean(list(own.values()), 1, top) for system, own in means.items()},
        "differences": [
            {"first": first, "second": second} | _difference(means[first], means[second], top - 1)
            for first, second in ([] if is_chat else combinations(means, 2))
        ],
        "alpha": None if is_chat else statistics.krippendorff_alpha(units),
    }


def _mean(values: Sequence[float], low: int, high: int) -> dict[str, Any]:
    interval = statistics.mean_interval(values, low, high)
    return {"mean": fmean(values), "interval": interval, "count": len(values)}


def _difference(first: dict[_Key, float], second: dict[_Key, float], most: int) -> dict[str, Any]:
    values = [first[unit] - second[unit] for unit in first]
    return _mean(values, -most, most) | {"p": statistics.paired_p(values)}


def _wins(found: Sequence[Rating]) -> dict[str, Any]:
    """The paper tests all votes. Each pair's majority is the safer test, being independent."""
    wins = sum(each.value for each in found)
    votes = [[r.value for r in own] for own in grouped(found, lambda each: each.item).values()]
    won, lost = (sum(sign * (fmean(each) - 0.5) > 0 for each in votes) for sign in (1, -1))
    return {
        "system": found[0].system,
        "against": found[0].against,
        "question": found[0].question,
        "wins": wins,
        "votes": len(found),
        "interval": list(map(float, stats.binomtest(wins, len(found)).proportion_ci())),
        "p": statistics.binomial_p(wins, len(found) - wins),
        "majority": {"wins": won, "losses": lost, "p": statistics.binomial_p(won, lost)},
        "alpha": statistics.krippendorff_alpha(votes),
    }
