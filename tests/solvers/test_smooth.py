"""The smooth Newton solver of the soft game."""

import csv
import sys
from pathlib import Path

import numpy as np
import pytest
from scipy import sparse
from scipy.special import logsumexp
from sklearn.exceptions import ConvergenceWarning

from advord import AdversarialOrdinalClassifier as Model
from advord import WeightedAbsolute
from advord._ordinal.design import DesignMatrix
from advord._solvers import settings, smooth
from advord._solvers.curvature import hessian_diagonal
from tests.data import ordinal_set, ratings

pytestmark = pytest.mark.filterwarnings("ignore::advord.exceptions.DegenerateModelWarning")
each_map = pytest.mark.parametrize("features", ["threshold", "multiclass"])
each_kernel = pytest.mark.parametrize("kernel", ["linear", "rbf"])
OPTIMA = list(csv.DictReader(Path(__file__).with_name("soft-optima.csv").read_text().splitlines()))
X, y = ratings(n=80, d=4, K=4)
AWKWARD = {
    "separable": (*ratings(n=80, noise=0), {"C": 1e4}),
    "empty classes": (X, 2 * y + 1, {"classes": range(10)}),
    "raw columns": (X * [1e4, 1, 1e-3, 1e6] + [2e4, 2000, 0, 1e7], y, {}),
    "a hundred classes": (*ratings(n=100, d=1, K=100), {}),
    "costs in money": (X, y, {"loss": WeightedAbsolute(1e5, 3e5, [0, 1, 2, 9]), "C": 1e5}),
}


@pytest.mark.parametrize("row", OPTIMA, ids=lambda row: "-".join(list(row.values())[:-1]))
def test_reference_optima(row):
    numbers = {
        name: float(row[name] or 1) for name in ("C", "gamma", "intercept_penalty", "temperature")
    }
    model = Model(features=row["features"], kernel=row["kernel"], solver="newton", **numbers)
    model.fit(*ordinal_set(row["dataset"]))
    assert model.objective_ == pytest.approx(float(row["objective"]), rel=2e-6)


@each_map
def test_the_objective_is_that_of_the_model_that_predicts(features):
    loss, weights = WeightedAbsolute(3, 1, [0, 1, 2, 6]), np.arange(80) % 3
    model = Model(2.0, features=features, loss=loss, temperature=0.7, intercept_penalty=1)
    F, v = model.fit(X, y, weights).potentials(X), np.array(loss.values)
    up, down = (0.7 * logsumexp((F + tilt) / 0.7, axis=1) for tilt in (3 * v, -v))
    theta = model.thresholds_ if features == "threshold" else model.intercept_
    penalty = (np.sum(model.coef_**2) + theta @ theta) / 2
    losses = (up + 3 * down) / 4 - F[np.arange(80), y]
    assert model.objective_ == pytest.approx(penalty + 2 * weights @ losses, rel=1e-10)


@each_map
@each_kernel
@pytest.mark.parametrize("case", AWKWARD)
def test_awkward_data_at_any_temperature(case, features, kernel):
    rows, labels, options = AWKWARD[case]
    for temperature in 0.01, 1, 100:
        model = Model(features=features, kernel=kernel, temperature=temperature, **options)
        assert model.fit(rows, labels).duality_gap_ <= 1e-6
        assert np.isfinite(model.predict_proba(1e6 * rows)).all()


@pytest.mark.parametrize("form", [np.asarray, sparse.csr_array])
@pytest.mark.parametrize("limits", [(0, 10**6), (0, 0)], ids=["terms", "conjugate gradients"])
def test_each_way_to_solve_the_newton_system(form, limits, monkeypatch):
    model = Model(features="multiclass", temperature=0.3)
    expected = model.fit(X, y).objective_
    monkeypatch.setattr(smooth, "_FACTORED_WEIGHTS", limits[0])
    monkeypatch.setattr(smooth, "_FACTORED_TERMS", limits[1])
    assert model.fit(form(X), y).objective_ == pytest.approx(expected, rel=2e-6)


@each_map
@each_kernel
def test_a_fit_cut_short_warns_with_an_honest_gap(features, kernel):
    model = Model(10.0, features=features, kernel=kernel, temperature=0.05)
    optimum = model.fit(X, y).objective_
    with pytest.warns(ConvergenceWarning):
        model.set_params(max_iter=2).fit(X, y)
    assert model.duality_gap_ >= 1 - optimum / model.objective_ > 1e-6


@each_map
@each_kernel
def test_warm_starts_save_steps_and_cross_between_the_games(features, kernel):
    model = Model(features=features, kernel=kernel, temperature=0.1, warm_start=True)
    cold_steps, optimum = model.fit(X, y).n_iter_, model.objective_
    assert model.set_params(C=1.1).fit(X, y).n_iter_ < cold_steps
    assert model.set_params(temperature=0).fit(X, y).converged_
    model.set_params(C=1, temperature=0.1).fit(X, y)
    assert model.objective_ == pytest.approx(optimum, rel=2e-6)


@pytest.mark.parametrize(
    ("options", "advice"),
    [
        ({"solver": "sag"}, "solver='newton'"),
        ({"solver": "osqp"}, "solver='newton'"),
        ({"loss": "squared"}, "temperature=.auto."),
        ({"loss": 1 - np.eye(4)}, "temperature=.auto."),
        ({"temperature": -1}, "temperature must be"),
    ],
)
def test_what_cannot_take_a_temperature_says_what_would(options, advice):
    with pytest.raises(ValueError, match=advice):
        Model(**{"temperature": 1} | options).fit(X, y)


@each_map
def test_the_hessians_diagonal_is_that_of_finite_differences(features):
    model = Model(features=features, temperature=0.7).fit(X, y).__advord_model__()
    potentials, row_C, A = model.potentials(X), np.linspace(1, 2, len(y)), model.features.A
    design = DesignMatrix(sparse.csr_array(X))
    diagonal = hessian_diagonal(design, model.features, model.loss, potentials, row_C)
    for column, score in np.ndindex(diagonal.shape):
        change = 1e-3 * np.outer(X[:, column], A[:, score])
        values = [row_C @ model.loss.value(potentials + sign * change) for sign in (-1, 0, 1)]
        assert diagonal[column, score] == pytest.approx(np.diff(values, 2)[0] / 1e-6, rel=1e-4)


@pytest.mark.parametrize(("is_terminal", "seconds"), [(True, 0), (True, 60), (False, 0)])
def test_a_long_fit_shows_progress_on_a_terminal(is_terminal, seconds, monkeypatch, capsys):
    monkeypatch.setattr(settings, "_LONG_FIT_SECONDS", seconds)
    monkeypatch.setattr(sys.stderr, "isatty", lambda: is_terminal)
    Model(kernel="rbf").fit(X, y)
    assert ("newton" in capsys.readouterr().err) == (is_terminal and not seconds)
