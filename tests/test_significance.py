"""The test over seeds and contexts, held to SciPy's."""

import numpy as np
import pytest
from scipy import stats

from cdg_parlai.evaluation.significance import Sample, difference, holm, mean_of
from cdg_parlai.evaluation.statistics import macro_mean

TURNS = 30


def sample(values, contexts=range(TURNS), groups=None):
    return Sample(np.array(values, dtype=float), list(contexts), groups or [""] * len(contexts))


@pytest.fixture
def random():
    return np.random.RandomState(0)


def test_with_one_seed_it_is_the_paired_t_test_on_whole_contexts(random):
    first, second = random.rand(2, 1, 3 * TURNS)
    contexts = np.repeat(range(TURNS), 3)
    found = difference(sample(first, contexts), sample(second, contexts))
    means = [each.reshape(TURNS, 3).mean(axis=1) for each in (first, second)]
    gaps = means[0] - means[1]
    assert found.p == pytest.approx(stats.ttest_rel(*means).pvalue)
    bounds = stats.t.interval(0.95, TURNS - 1, gaps.mean(), stats.sem(gaps))
    assert found.interval == pytest.approx(bounds)


def test_where_only_seeds_vary_it_is_welch_s(random):
    first, second, ease = random.rand(3, 1), random.rand(5, 1) / 3, random.rand(TURNS)
    found = difference(sample(first + ease), sample(second + ease))
    assert found.p == pytest.approx(stats.ttest_ind(first, second, equal_var=False).pvalue[0])
    bounds = stats.t.interval(0.95, 2, first.mean(), stats.sem(first[:, 0]))
    assert mean_of(sample(first + 0 * ease)).interval == pytest.approx(bounds)


def test_where_both_vary_it_is_clark_s_min_f_of_those_two(random):
    first, second = random.rand(2, 3, TURNS) + random.rand(2, 3, 1) / 5
    a, b = (stats.sem(each.mean(axis=1)) ** 2 for each in (first, second))
    seeds_freedom = 2 * (a + b) ** 2 / (a**2 + b**2)
    f1 = stats.ttest_ind(first.mean(axis=1), second.mean(axis=1), equal_var=False).statistic ** 2
    f2 = stats.ttest_rel(first.mean(axis=0), second.mean(axis=0)).statistic ** 2
    freedom = (f1 + f2) ** 2 / (f1**2 / (TURNS - 1) + f2**2 / seeds_freedom)
    expected = stats.f.sf(f1 * f2 / (f1 + f2), 1, freedom)
    assert difference(sample(first), sample(second)).p == pytest.approx(expected)


def test_a_macro_mean_s_interval_leaves_out_each_context_in_turn(random):
    values, groups = random.rand(TURNS), ["rare"] + ["some"] * 5 + ["many"] * (TURNS - 6)
    items = list(zip(groups, values, strict=True))
    without = [macro_mean(items[:at] + items[at + 1 :]) for at in range(TURNS)]
    error = np.std(without) * (TURNS - 1) ** 0.5
    bounds = stats.t.interval(0.95, TURNS - 1, macro_mean(items), error)
    assert mean_of(sample([values], groups=groups)).interval == pytest.approx(bounds)


def test_a_system_does_not_beat_itself_though_a_test_of_turns_alone_would_say_so(random):
    def runs(ease, skill=0.0):
        return random.rand(3, 200) < ease + skill + 0.07 * random.randn(3, 1)

    ours, by_turns, real = [], [], []
    for _ in range(200):
        ease = random.uniform(0.2, 0.6, 200)
        first, second, better = (sample(runs(ease, s), range(200)) for s in (0, 0, 0.3))
        ours.append(difference(first, second).p < 0.05)
        by_turns.append(stats.ttest_rel(first.values.mean(0), second.values.mean(0)).pvalue < 0.05)
        real.append(difference(better, first).p < 0.05)
    assert np.mean(ours) <= 0.05 < 0.25 < np.mean(by_turns)
    assert np.mean(real) > 0.7
    assert difference(first, first).p == 1


def test_a_gap_that_never_varies_gets_the_sign_test():
    found = difference(sample([[1] * 5], range(5)), sample([[0] * 5], range(5)))
    assert found.p == pytest.approx(stats.binomtest(5, 5).pvalue)


def test_holm_s_correction():
    assert holm([0.04, 0.01, 0.03, 0.7]) == pytest.approx([0.09, 0.04, 0.09, 0.7])
    assert holm([0.6, 0.9]) == [1, 1]
