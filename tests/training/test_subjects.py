"""A column that names a subject is found, and an ordinary column is not taken for one."""

import numpy as np
import pandas as pd
import pytest

from advord._columns.schema import Schema
from advord._training.subjects import find_subject


def subject_of(frame, ranks):
    subject = find_subject(Schema.infer_and_read(frame), ranks)
    return subject and subject.name


def visits(rows_each, drift, seed=0):
    rng = np.random.default_rng(seed)
    who = rng.permutation(np.arange(300) // rows_each)
    X = rng.normal(size=(300, 3))[who] + drift * rng.normal(size=(300, 3))
    return pd.DataFrame(X).add_prefix("x"), who, rng.integers(4, size=300)[who]


@pytest.mark.parametrize("rows_each", [3, 8, 20])
@pytest.mark.parametrize("drift", [0.05, 5])
def test_names_that_repeat_with_their_labels(rows_each, drift):
    frame, who, ranks = visits(rows_each, drift)
    assert subject_of(frame.assign(who=[f"P{i}" for i in who]), ranks) == "who"


def test_a_few_coded_subjects_whose_labels_and_columns_vary():
    frame, who, ranks = visits(20, 5)
    ranks = ranks + np.random.default_rng(1).integers(4, size=300)
    assert subject_of(frame.assign(who=[f"P{i}" for i in who]), ranks) == "who"


def test_arbitrary_numbers_within_which_nothing_varies():
    frame, who, ranks = visits(5, 0.05)
    assert subject_of(frame.assign(code=who), ranks) == "code"


def test_the_finer_of_two_nested_columns():
    frame, who, ranks = visits(3, 0.05)
    frame = frame.assign(ward=[f"W{i // 5}" for i in who], who=[f"P{i}" for i in who])
    assert subject_of(frame, ranks) == "who"


def test_a_blank_is_a_subject_of_its_own():
    frame, who, ranks = visits(5, 0.05)
    frame["who"] = [f"P{i}" if i else None for i in who]
    groups = find_subject(Schema.infer_and_read(frame), ranks).groups
    assert len(set(groups[who == 0])) == 5 and len(set(groups)) == 64


def test_measurements_and_ordinary_categories_are_no_subjects():
    rng = np.random.default_rng(0)
    age, month = rng.integers(20, 70, size=300), rng.integers(12, size=300)
    ranks = np.digitize(age / 20 + month / 6 + rng.normal(size=300), [2, 3, 4])
    follows_age = pd.DataFrame({"age": age, "tenure": age + rng.normal(size=300)})
    assert subject_of(follows_age, ranks) is None
    assert subject_of(follows_age.assign(month=[f"m{i}" for i in month]), ranks) is None
