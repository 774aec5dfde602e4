"""Control metrics, guards and statistics against plain references."""

import nltk
import numpy as np
import pytest
import torch
import transformers
from parlai.scripts.eval_model import EvalModel
from scipy import stats

import cdg_parlai
from cdg_parlai import CdgError
from cdg_parlai.evaluation import guards
from cdg_parlai.evaluation.agreement import agreement
from cdg_parlai.evaluation.ctrleval import CtrlEval
from cdg_parlai.evaluation.judged import OutsideAccuracy
from cdg_parlai.evaluation.language import LanguageModel
from cdg_parlai.evaluation.persona import Entailment, Similarity
from cdg_parlai.evaluation.replies import Question, Reply
from cdg_parlai.evaluation.statistics import interval, macro_mean, resampled_means, resamples
from cdg_parlai.tasks import sample

PERSONA = ("i like to skate.", "i have two dogs and a very old cat.", "no.")
ASKED = Question(("Hi!",), (("persona", PERSONA),))
TEXTS = ["I skate a lot, and you?", "Yes.", "We have no pets at home, but I would love one."]
SAMPLE = {"task": "cdg_parlai:sample", "batchsize": 5}


def values(measure, name, texts=TEXTS):
    return [scores[name].value for scores in measure([Reply(ASKED, text) for text in texts])]


def test_similarity_is_the_largest_cosine(reader):
    tokenizer = transformers.AutoTokenizer.from_pretrained(reader["encoder"])
    model = transformers.AutoModel.from_pretrained(reader["encoder"])

    def vector(text):
        return model(torch.tensor([tokenizer(text).input_ids])).last_hidden_state.mean(dim=1)

    expected = [
        max(torch.cosine_similarity(vector(text), vector(each)).item() for each in PERSONA)
        for text in TEXTS
    ]
    measure = Similarity({"similarity_model": reader["encoder"]})
    assert values(measure, "persona_sim") == pytest.approx(expected, abs=1e-5)
    assert values(measure, "persona_sim", [" "]) == [0]


def test_nli_is_entailments_less_contradictions(reader):
    tokenizer = transformers.AutoTokenizer.from_pretrained(reader["nli"])
    model = transformers.AutoModelForSequenceClassification.from_pretrained(reader["nli"])

    def worth(text, sentence):
        return model(torch.tensor([tokenizer(text, sentence).input_ids])).logits.argmax().item() - 1

    texts = [example.response for example in sample.load()["valid"][:20]]
    expected = [sum(worth(text, each) for each in PERSONA) for text in texts]
    assert len(set(expected)) > 1
    flags = {"nli_model": reader["nli"], "similarity_model": reader["encoder"]}
    assert values(Entailment(flags | {"nli_relevance": -1}), "persona_nli", texts) == expected
    pairs = [(text, each) for text in texts for each in PERSONA]
    cosines = dict(zip(pairs, Similarity(flags).compare(pairs), strict=True))
    least = np.mean(list(cosines.values()))
    near = [sum(worth(t, s) for s in PERSONA if cosines[t, s] >= least) for t in texts]
    assert near != expected
    assert values(Entailment(flags | {"nli_relevance": least}), "persona_nli", texts) == near


@torch.no_grad()
def test_ctrleval_shares_the_masked_words_probability_among_the_values(reader):
    model = transformers.AutoModelForSeq2SeqLM.from_pretrained(reader["t5"]).eval()
    encode = transformers.AutoTokenizer.from_pretrained(reader["t5"]).encode
    start, mask, _ = encode("<mask>")

    def shares(patterns, words):
        total = 0
        for pattern in patterns:
            tokens = torch.tensor(
                [[*encode(f"I will. {pattern}<mask>")[1:-1], start, *encode(".")[1:]]]
            )
            logits = model(tokens, decoder_input_ids=torch.tensor([[1, mask]])).logits[0, -1]
            total += logits.softmax(0)[[encode(f" {word}")[1] for word in words]]
        return total / total.sum()

    patterns = ("That was a", "This sentence is a", "It was just a", "She ignored the")
    act = shares(patterns, ("promise", "request", "statement", "question"))[1]
    tone = shares(("the tone is warm. It is", "So, the tone is warm. That is"), ("true", "false"))[
        0
    ]
    asked = Question((), (("act", "directive"), ("tone", "warm")))
    (found,) = CtrlEval({"ctrleval_model": reader["t5"]})([Reply(asked, "I will.")])
    assert [each.value for each in found.values()] == pytest.approx(
        [act.item(), tone.item()], abs=1e-5
    )


def test_fluency_is_the_plain_model_s_loss(backbones):
    tokenizer = transformers.AutoTokenizer.from_pretrained(backbones["gpt2"])
    model = transformers.AutoModelForCausalLM.from_pretrained(backbones["gpt2"])

    def loss(context, text):
        before, reply = (tokenizer(each).input_ids for each in (f"A: {context}\nB:", f" {text}\n"))
        tokens, labels = before + reply, [-100] * len(before) + reply
        return model(torch.tensor([tokens]), labels=torch.tensor([labels])).loss.item()

    measure = LanguageModel({"language_model": backbones["gpt2"]}, [("Hi!",), ("Any pets?",)])
    assert values(measure, "fluency_loss") == pytest.approx([loss("Hi!", t) for t in TEXTS], 1e-4)
    fits = [loss("Hi!", text) < loss("Any pets?", text) for text in TEXTS]
    assert values(measure, "context_fit") == fits


def test_a_stock_agent_gets_control_metrics(judges):
    found = EvalModel.main(model="repeat_label", metrics="control", **SAMPLE, **judges)
    own = EvalModel.main(model_file=judges["judge_model"], dtype="fp32", **SAMPLE)
    for name in ("emotion_acc", "act_macro_acc"):
        assert found[name].value() == pytest.approx(own[name].value())
    assert found["act_outside_acc"].value() == pytest.approx(own["act_acc"].value())
    mae = cdg_parlai.load(judges["mae_model"], dtype="fp32")
    scores = [mae.score(each.response, each.attributes)["act"] for each in sample.load()["valid"]]
    assert found["act_mae"].value() == pytest.approx(sum(scores) / len(scores), abs=1e-5)


def test_judges_load_only_when_asked_for_and_needed(judges):
    missing = dict.fromkeys(judges, "nowhere")
    assert "act_acc" not in EvalModel.main(model="repeat_label", **SAMPLE, **missing)
    flags = judges | {"nli_model": "nowhere", "similarity_model": "nowhere"}
    assert "act_acc" in EvalModel.main(model="repeat_label", metrics="control", **SAMPLE, **flags)


def test_a_judge_of_the_wrong_kind_or_attributes_is_refused(judges, persona_task):
    flags = {"model": "repeat_label", "metrics": "control"}
    with pytest.raises(CdgError, match=r"--judge-model .* should be a cdg_parlai:classifier"):
        EvalModel.main(**flags, **SAMPLE, judge_model=judges["mae_model"])
    with pytest.raises(CdgError, match=r'--mae-model .*"persona"; this model knows emotion, act'):
        EvalModel.main(**flags, **persona_task, **judges)


@pytest.mark.usefixtures("wordnet")
def test_meteor_is_nltk_s():
    text, words = "I am glad that we go.", nltk.wordpunct_tokenize
    flags = {"model": "fixed_response", "fixed_response": text, "metrics": "meteor"}
    expected = [
        nltk.translate.meteor([words(example.response)], words(text))
        for example in sample.load()["valid"]
    ]
    assert EvalModel.main(**flags, **SAMPLE)["meteor"].value() == pytest.approx(np.mean(expected))


@pytest.mark.parametrize(
    ("text", "echo", "copy"),
    [("What ANGER!", 1, 0), ("Danger.", 0, 0), ("Well, I like to skate!", 0, 1), ("I like", 0, 0)],
)
def test_echo_and_copy_match_whole_words(text, echo, copy):
    question = Question(("Hi!",), (("emotion", "anger"), ("persona", PERSONA)))
    scores = guards.Parroting({})([Reply(question, text)])[0]
    assert (scores["echo"].value, scores["copy"].value) == (echo, copy)


@pytest.mark.parametrize(
    ("text", "flagged"),
    [
        ("I'm so afraid!", {"short", "stock", "names_feeling"}),
        ("Oh, that makes me feel really scared.", {"names_feeling"}),
        ("I'm afraid that the bridge will fall.", set()),
        ("Oh, thank you so much. See you soon!", {"stock"}),
        ("Lock the door!", {"short", "stock"}),
    ],
)
def test_a_reply_that_says_next_to_nothing_is_counted(text, flagged):
    scores = guards.Parroting({})([Reply(Question(("Hi!",), (("emotion", "fear"),)), text)])[0]
    assert {name for name, score in scores.items() if score.value} == flagged


def test_the_outside_judge_scores_only_the_values_that_it_knows(judge_file, tmp_path):
    measure = OutsideAccuracy({"outside_judge_model": judge_file, "datapath": str(tmp_path)})
    assert measure.names(Question((), (("emotion", "envy"), ("tone", "dry")))) == []
    assert "judge" not in vars(measure)
    known = Question((), (("emotion", "anger"), ("tone", "dry")))
    assert measure.names(known) == ["emotion_outside_acc", "emotion_outside_macro_acc"]


def test_the_bootstrap_equals_a_plain_one_over_clusters():
    random = np.random.default_rng(0)
    items = list(zip(random.choice([*"aaaab"], 30), random.random(30), strict=True))
    expected = [
        macro_mean(items[3 * cluster + each] for cluster in drawn for each in range(3))
        for drawn in resamples(10)
    ]
    assert resampled_means(items, [row // 3 for row in range(30)]) == pytest.approx(expected)


def test_an_interval_is_about_scipy_s():
    sample = np.random.default_rng(0).random(200)
    expected = stats.bootstrap([sample], np.mean, method="percentile", random_state=0)
    found = interval(resampled_means([("", each) for each in sample], range(200)))
    assert found == pytest.approx(list(expected.confidence_interval), abs=0.005)


def test_correlations_are_scipy_s_and_a_constant_score_has_none():
    people, noise = np.random.default_rng(0).random((2, 40))
    found = agreement(people, {"good": people + noise / 2, "bad": noise, "flat": [1.0] * 40})
    assert list(found["metrics"]) == ["good", "bad"]
    for name, correlate in [
        ("pearson", stats.pearsonr),
        ("spearman", stats.spearmanr),
        ("kendall", stats.kendalltau),
    ]:
        assert found["metrics"]["bad"][name] == correlate(people, noise)[0]
    (difference,) = found["spearman_differences"]
    assert 0 < difference["interval"][0] < difference["value"] < difference["interval"][1]
