import hashlib
from collections import Counter
from itertools import pairwise
from pathlib import Path
from random import Random

import pytest
from hypothesis import given
from hypothesis import strategies as st
from parlai.core.teachers import create_task_agent_from_taskname
from parlai.scripts.display_data import DisplayData
from parlai.scripts.train_model import setup_args

from cdg_parlai import CdgError
from cdg_parlai.tasks import convai2, dailydialog
from cdg_parlai.tasks.examples import Example, epoch_order, letters, split_by_conversation
from cdg_parlai.tasks.spacing import as_typed
from tests.test_layout import quick

HOLDOUT = "emotion=fear,act=inform"


def teacher(**flags):
    return create_task_agent_from_taskname(setup_args().parse_kwargs(**flags))[0]


def combinations(examples):
    return {example.combination for example in examples}


def leaked_share(folds):
    seen = folds["train"] + folds["valid"]
    known = {tuple(map(letters, pair)) for e in seen for pair in pairwise((*e.history, e.response))}
    leaked = [(letters(e.history[-1]), letters(e.response)) in known for e in folds["test"]]
    return sum(leaked) / len(leaked)


def test_the_paper_split_has_the_paper_s_sizes_and_unseen_test_combinations(datapath):
    folds = dailydialog.load(datapath, "paper", HOLDOUT)
    assert [len(fold) for fold in folds.values()] == [12504, 1390, 1970]
    assert combinations(folds["test"]) == dailydialog.TEST_COMBINATIONS
    assert combinations(folds["train"] + folds["valid"]).isdisjoint(dailydialog.TEST_COMBINATIONS)
    replies = "".join(sorted(letters(example.response) for example in folds["valid"]))
    assert hashlib.sha256(replies.encode()).hexdigest()[:12] == "00a123479213"  # on every machine


def test_the_clean_split_keeps_the_test_set_and_stops_its_leak(datapath):
    paper, clean = (dailydialog.load(datapath, split, HOLDOUT) for split in ("paper", "clean"))
    assert clean["test"] == paper["test"]
    assert leaked_share(clean) < 0.02 < leaked_share(paper)
    assert combinations(clean["train"] + clean["valid"]).isdisjoint(dailydialog.TEST_COMBINATIONS)


def test_the_judge_split_shows_every_combination(datapath):
    folds = dailydialog.load(datapath, "judge", HOLDOUT)
    assert len(combinations(folds["train"])) == 24
    assert [round(len(fold) / 15864, 2) for fold in folds.values()] == [0.8, 0.1, 0.1]


def test_the_holdout_split_tests_on_the_named_combination(datapath):
    folds = dailydialog.load(datapath, "holdout", "Act=inform, emotion=fear")
    assert combinations(folds["test"]) == {("fear", "inform")}
    assert len(combinations(folds["train"]) - {("fear", "inform")}) == 23
    with pytest.raises(CdgError, match=r"--cdg-holdout .* should be \"emotion=anger\|disgust"):
        dailydialog.load(datapath, "holdout", "emotion=fear")


def test_the_few_shot_split_covers_every_value_with_six_combinations(datapath):
    folds = dailydialog.load(datapath, "few_shot", HOLDOUT)
    emotions, acts = zip(*combinations(folds["train"]), strict=True)
    assert (len(emotions), len(set(emotions)), len(set(acts))) == (6, 6, 4)
    assert len(combinations(folds["test"]) - combinations(folds["train"])) == 18


def test_convai2_has_the_paper_s_test_size_and_no_persona_on_both_sides(datapath):
    folds = convai2.load(datapath)
    seen = {frozenset(e.attributes["persona"]) for e in folds["train"] + folds["valid"]}
    assert len(folds["test"]) == 2000
    assert seen.isdisjoint(frozenset(e.attributes["persona"]) for e in folds["test"])


def test_every_turn_adds_to_the_training_fold_alone(datapath):
    paper, every = (convai2.load(datapath, split) for split in ("paper", "every_turn"))
    assert (every["valid"], every["test"]) == (paper["valid"], paper["test"])
    assert len(every["train"]) > 5 * len(paper["train"])
    assert {e.conversation for e in every["train"]}.isdisjoint(
        e.conversation for e in every["valid"]
    )
    assert set(map(convai2.persona_of, every["train"])).isdisjoint(
        map(convai2.persona_of, every["test"])
    )


def test_the_search_split_holds_no_test_combination_and_trains_without_three_more(datapath):
    folds = dailydialog.load(datapath, "search", HOLDOUT)
    assert combinations(folds["test"]) == dailydialog.SEARCH_COMBINATIONS
    assert combinations(folds["train"]).isdisjoint(dailydialog.SEARCH_COMBINATIONS)
    assert all(
        combinations(each).isdisjoint(dailydialog.TEST_COMBINATIONS) for each in folds.values()
    )


def test_convai2_gives_each_speaker_their_third_turn_and_own_persona(tmp_path):
    def dialogue(personas, turns):
        lines = personas + ["\t".join(turns[i : i + 2]) for i in range(0, 6, 2)]
        return "".join(f"{number} {line}\n" for number, line in enumerate(lines, start=1))

    folder = tmp_path / "ConvAI2"
    folder.mkdir()
    (folder / "train_self_original_no_cands.txt").write_text(
        dialogue(["your persona: i ski."], ["__SILENCE__", *"abcde"])
        + dialogue(["your persona: i nap."], "fghijk")
        + dialogue(["your persona: two.", "your persona: one."], "lmnopq")
    )
    (folder / "valid_both_original_no_cands.txt").write_text(
        dialogue(
            ["your persona: one.", "your persona: two.", "partner's persona: i run."], "uvwxyz"
        )
    )
    folds = convai2.load(str(tmp_path))

    def told(examples):
        return {("".join(e.history), e.response, *e.attributes["persona"]) for e in examples}

    assert told(folds["train"] + folds["valid"]) == {
        ("abcd", "e", "i ski."),
        ("ghij", "k", "i nap."),
    }
    assert told(folds["test"]) == {("uvwx", "y", "i run."), ("vwxy", "z", "one.", "two.")}


def test_a_corpus_that_cannot_be_fetched_says_where_to_put_it(tmp_path, monkeypatch):
    def fail(*_):
        raise RuntimeError("Connection broken too many times.")

    monkeypatch.setattr("parlai.core.build_data.download", fail)
    with pytest.raises(CdgError, match=f"put train.json, .* in {tmp_path / 'dailydialog'}"):
        teacher(task="cdg_parlai:dailydialog_cg", datapath=str(tmp_path))


def test_a_damaged_corpus_is_named_with_its_line(tmp_path):
    (tmp_path / "dailydialog").mkdir()
    for name in ("train", "valid", "test"):
        Path(tmp_path, "dailydialog", f"{name}.json").write_text('{"dialogue": []}\n\n{"dial')
    with pytest.raises(CdgError, match=r"train\.json has no labelled dialogue on line 3"):
        teacher(task="cdg_parlai:dailydialog_cg", datapath=str(tmp_path))


def test_an_unknown_split_lists_the_known_ones():
    with pytest.raises(CdgError, match="has clean, paper, search, judge, neutral, holdout"):
        teacher(task="cdg_parlai:dailydialog_cg", cdg_split="claen")


@pytest.mark.parametrize(
    ("corpus", "typed"),
    [
        ("I ’ m fine , thanks .", "I'm fine, thanks."),
        ("I ' m fine , thanks .", "I'm fine, thanks."),
        ("We ’ Ve won.But why ? !", "We've won. But why?!"),
        ("See “ The Bees . ” ( now )", 'See "The Bees." (now)'),
        ("It's $ 1 , 300 . 50 , or 5 % . . .", "It's $1,300.50, or 5%..."),
        ("my parents ’ car", "my parents' car"),
        ("the ‘ green ’ option", "the 'green' option"),
    ],
)
def test_corpus_spacing_is_undone(corpus, typed):
    assert as_typed(corpus) == typed


@quick
@given(st.lists(st.integers(0, 30), min_size=1), st.randoms())
def test_a_split_loses_nothing_and_ignores_the_file_s_order(conversations, random):
    examples = [Example((), str(i), {}, str(name)) for i, name in enumerate(conversations)]
    folds = split_by_conversation(examples).values()
    again = split_by_conversation(random.sample(examples, len(examples))).values()
    assert sum(map(len, folds)) == len(examples)
    assert sum(len({e.conversation for e in fold}) for fold in folds) == len(set(conversations))
    assert [{e.response for e in fold} for fold in folds] == [
        {e.response for e in f} for f in again
    ]


@pytest.mark.parametrize(("balance", "rare"), [(0, 10), (0.5, 25), (1, 50)])
def test_balance_draws_rare_combinations_more_often(balance, rare):
    examples = [Example((), "", {"act": "rare" if i < 10 else "common"}) for i in range(100)]
    counts = Counter(epoch_order(examples, balance, Random(0)))
    assert counts.total() == 100
    assert sum(counts[i] for i in range(10)) == pytest.approx(rare, abs=3 if balance else 0)


@pytest.mark.parametrize("datatype", ["train", "train:ordered:stream", "valid", "test:stream"])
def test_an_epoch_serves_each_example_once(datatype):
    served = teacher(task="cdg_parlai:sample", datatype=datatype)
    acts = [served.act() for _ in range(served.num_examples())]
    assert len({str(act.get("labels", act.get("eval_labels"))) for act in acts}) == len(acts)


def test_display_data_shows_the_attributes(capsys):
    DisplayData.main(task="cdg_parlai:sample", num_examples=1)
    assert "{'emotion': " in capsys.readouterr().out
