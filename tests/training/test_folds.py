"""The splitter keeps copies and subjects together, and nothing else."""

import numpy as np
import pytest
from scipy import sparse

from advord._training.folds import Sample, checked_counts, matrix_folds


def table(n, n_values=None, seed=0, width=4):
    rng = np.random.default_rng(seed)
    X = rng.normal(size=(n, width)) if n_values is None else rng.integers(n_values, size=(n, width))
    return X.astype(float), rng.integers(3, size=n)


def leaks(X, folds):
    """How many test rows have their features among the training rows."""
    return sum(
        len({*map(tuple, X[train.rows])} & {*map(tuple, X[test.rows])}) for train, test in folds
    )


@pytest.mark.parametrize("n_values", [None, 4, 6])
@pytest.mark.parametrize("n_copies", [150, 300, 900])
def test_no_row_is_tested_on_its_copy(n_values, n_copies):
    X, y = table(300, n_values)
    rows = np.random.default_rng(1).permutation(np.arange(300 + n_copies) % 300)
    sample = Sample.of(X[rows].T, y[rows])
    assert leaks(X[rows], sample.split(5, 0)) == 0
    assert sample.weights.sum() == pytest.approx(len(rows))


@pytest.mark.parametrize(("n", "n_values"), [(2000, 2), (1000, 3), (600, 4)])
def test_repeats_that_chance_gives_are_independent(n, n_values):
    X, y = table(n, n_values)
    assert Sample.of(X.T, y).n_units == n
    one_hot = (X[:, :, None] == np.arange(n_values)).reshape(n, -1).astype(float)
    for matrix in X, one_hot, sparse.csr_array(one_hot):
        assert matrix_folds(matrix, y, None, 5) is None


def test_a_crowded_table_pasted_twice_has_the_folds_of_the_original():
    X, y = table(500, 2)
    once = Sample.of(X.T, y)
    twice = Sample.of(np.tile(X.T, 2), np.tile(y, 2))
    np.testing.assert_array_equal(once.assign(3, 0), twice.assign(3, 0))
    assert twice.n_copies == 500


@pytest.mark.parametrize("n_values", [None, 2])
def test_counts_equal_the_repeated_rows_in_any_order(n_values):
    X, y = table(60, n_values)
    counts = np.random.default_rng(0).integers(0, 9, size=60)
    rows = np.random.default_rng(1).permutation(np.arange(60).repeat(counts))
    counted = Sample.of(X.T, y, counts=counts)
    repeated = Sample.of(X[rows].T, y[rows])
    np.testing.assert_array_equal(X[counted.rows], X[rows][repeated.rows])
    np.testing.assert_array_equal(counted.weights, repeated.weights)
    np.testing.assert_array_equal(counted.assign(4, 0), repeated.assign(4, 0))


def test_a_weighted_row_is_one_observation_in_any_unit():
    X, y = table(200, 2)
    weights = np.random.default_rng(0).integers(500, 3000, size=200).astype(float)
    sample = Sample.of(X.T, y, weights)
    assert sample.n_units == 200
    assert sample.n_effective == pytest.approx(weights.sum() ** 2 / (weights @ weights))
    for unit in 1e-3, 7.7, 1e200:
        np.testing.assert_array_equal(Sample.of(X.T, y, weights * unit).weights, sample.weights)


def test_a_frequency_table_given_as_weights_keeps_its_cells_whole():
    cells = np.indices((6, 4, 3)).reshape(3, -1)
    sample = Sample.of(cells[:2], cells[2], np.arange(1.0, 73))
    assert leaks(cells[:2].T, sample.split(3, 0)) == 0


def test_a_frequency_table_of_a_few_cells_is_shared_out():
    cells = np.indices((2, 2)).reshape(2, -1)
    sample = Sample.of(cells[:1], cells[1], np.array([3.0, 0.25, 0.5, 4.0]))
    assert sample.counts.tolist() == [12, 1, 2, 16] and sample.n_copies == 0


def test_groups_stay_whole_and_are_joined_by_a_copy():
    X, y = table(120)
    X[100] = X[0]
    groups = np.arange(120) // 4
    for seed in range(5):
        folds = Sample.of(X.T, y, groups=groups).split(4, seed)
        assert leaks(X, folds) == 0
        assert all(not {*groups[train.rows]} & {*groups[test.rows]} for train, test in folds)


def test_folds_are_stratified_and_share_out_all_the_weight():
    X, y = table(300)
    folds = Sample.of(X.T, y).split(5, 0)
    assert np.ptp([np.bincount(test.ranks) for _, test in folds], axis=0).max() <= 1
    assert sorted(np.concatenate([test.rows for _, test in folds])) == list(range(300))


def test_two_counted_rows_fill_five_folds():
    folds = Sample.of([[0, 1]], np.array([0, 1]), counts=np.array([3, 4])).split(5, 0)
    assert [test.counts.sum() for _, test in folds] == [2, 2, 1, 1, 1]


@pytest.mark.parametrize("form", [np.asarray, sparse.csr_array])
def test_a_matrix_keeps_its_copies_together(form):
    X, y = table(50)
    for train, test in matrix_folds(form(np.tile(X, (3, 1))), np.tile(y, 3), None, 5):
        assert len(test) == 30
        assert not {*train % 50} & {*test % 50}


@pytest.mark.parametrize("counts", [[1, -1], [1, 0.5], [1, np.nan], [0, 0], [1], [1, 1e18]])
def test_bad_counts_are_refused(counts):
    with pytest.raises(ValueError, match="counts"):
        checked_counts(counts, 2)
