import pytest
from hypothesis import given
from hypothesis import strategies as st
from sklearn import metrics
from support.scores import classified

from eartune.inference.assess import compare
from eartune.report.analysis import Analysis
from eartune.report.breakdown import confusion


@pytest.mark.filterwarnings("ignore:A single label", "ignore:The number of unique classes")
@given(st.lists(st.tuples(st.sampled_from("abcde"), st.sampled_from("abcd")), min_size=1, max_size=30))
def test_figures_equal_scikit_learns(pairs):
    labels, guesses = map(list, zip(*pairs, strict=True))
    assessment = classified(labels, guesses, "abcd")
    scores = assessment.scores
    assert scores.accuracy == pytest.approx(metrics.accuracy_score(labels, guesses))
    assert scores.macro_f1 == pytest.approx(
        metrics.f1_score(labels, guesses, average="macro", zero_division=0)
    )
    expected = metrics.precision_recall_fscore_support(labels, guesses, zero_division=0)
    for name, values in zip(("precision", "recall", "f1", "rows"), expected, strict=True):
        assert [getattr(figures, name) for figures in scores.classes] == pytest.approx(values)
    always = [scores.majority.label] * len(labels)
    assert scores.majority.macro_f1 == pytest.approx(metrics.f1_score(labels, always, average="macro"))
    assert (
        confusion(Analysis("rows", assessment)).counts == metrics.confusion_matrix(labels, guesses).tolist()
    )


def test_always_guessing_the_common_class_is_seen_for_what_it_is():
    scores = classified(["no"] * 40 + ["yes"] * 10, ["no"] * 50, ["yes", "no"]).scores
    assert scores.accuracy == scores.majority.accuracy == 0.8
    assert scores.macro_f1 == pytest.approx(4 / 9)
    assert scores.error == pytest.approx(5 / 9)


def test_a_number_and_its_spelling_are_one_class():
    scores = classified(["1", 0, 1, "0"], [1, 0, 1, 0], [1, 0]).scores
    assert scores.accuracy == 1
    assert [(figures.label, figures.rows) for figures in scores.classes] == [(1, 2), (0, 2)]
    assert scores.unknown_labels == ()


def test_a_class_that_the_rows_lack_does_not_lower_macro_f1():
    assert classified("ab", "ab", "abc").scores.macro_f1 == 1


def test_a_label_that_the_model_lacks_is_reported_and_wrong():
    scores = classified(["a", "b", "z", "z"], "abab", "ab").scores
    assert (scores.unknown_labels, scores.accuracy) == (("z",), 0.5)


def test_higher_accuracy_is_a_positive_difference_and_better():
    labels = "ab" * 20
    good, poor = classified(labels, labels, "ab"), classified(labels, "a" * 40, "ba")
    difference = compare(good, poor)
    assert (difference.value, difference.verdict, difference.improved) == (0.5, "better", 20)
    assert 0 < difference.interval[0] < 0.5 < difference.interval[1]
    assert compare(poor, good).verdict == "worse"
