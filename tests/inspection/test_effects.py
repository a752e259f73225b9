"""Marginal effects, against known truths, statsmodels and the jackknife."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from scipy import stats
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import PolynomialFeatures, StandardScaler
from statsmodels.miscmodels.ordinal_model import OrderedModel

import advord
from advord import AdversarialOrdinalClassifier as Ordinal
from advord import marginal_effects
from tests.inspection.surveys import coverages, linear, survey

X, y, _ = survey(np.random.default_rng(3))
NUMBERS = X[["income", "dose", "policy"]]
FIGURES = ["estimate", "std_error", "low", "high", "p_value"]

pytestmark = pytest.mark.filterwarnings("ignore::advord.exceptions.DegenerateModelWarning")


def effects(table=X, labels=y, **arguments):
    return marginal_effects(linear().fit(table, labels), table, labels, **arguments)


@pytest.mark.parametrize(
    ("design", "noise"),
    [("plain", stats.norm), ("weighted", stats.logistic), ("clustered", stats.logistic)],
)
def test_intervals_cover_the_true_effects(design, noise):
    assert 0.93 <= coverages(design, noise, 120).mean() <= 0.97


def test_the_table_names_each_slope_and_contrast():
    found = effects()
    assert list(found.columns) == ["column", "contrast", *FIGURES]
    assert found["column"].tolist() == ["income", "dose", "policy", "region", "region"]
    assert found["contrast"].tolist() == [*["slope"] * 3, "north vs east", "west vs east"]
    assert ((found["p_value"] < 0.05) == (found["low"] * found["high"] > 0)).all()


def test_slopes_agree_with_the_ordered_logit_model():
    scaled = NUMBERS / NUMBERS.std()
    fit = OrderedModel(y, scaled, distr="logit").fit(method="bfgs", disp=False)
    cuts = fit.model.transform_threshold_params(fit.params.to_numpy())[1:-1]
    density = stats.logistic.pdf(cuts - (scaled @ fit.params[:3]).to_numpy()[:, None]).sum(axis=1)
    found = effects(NUMBERS)
    difference = found["estimate"].to_numpy() - density.mean() * fit.params[:3] / NUMBERS.std()
    assert (np.abs(difference.to_numpy()) < 0.5 * found["std_error"]).all()


@pytest.mark.parametrize("features", ["threshold", "multiclass"])
def test_effects_are_those_of_an_unpenalised_fit_with_the_jackknifes_errors(features):
    rows = (NUMBERS / NUMBERS.std()).to_numpy()
    groups = np.arange(600) % 40
    model = Ordinal(1e6, features=features, tol=1e-12)

    def slopes(kept):
        model.fit(rows[kept], y[kept])
        ends = [[rows[kept] + sign * step for step in 1e-4 * np.eye(3)] for sign in (1, -1)]
        up, down = (np.array([model.predict_proba(Z).mean(axis=0) for Z in end]) for end in ends)
        return (up - down).ravel() / 2e-4

    errors = np.std([slopes(groups != group) for group in range(40)], axis=0) * np.sqrt(39)
    expected = slopes(groups >= 0)
    found = marginal_effects(model, rows, y, groups=groups, by_level=True)
    assert found["level"].tolist() == [0, 1, 2, 3] * 3
    assert_allclose(found["estimate"], expected, atol=1e-5)
    assert_allclose(found["std_error"], errors, rtol=0.07)


def test_neither_the_ridge_nor_the_units_nor_the_weights_scale_matter():
    expected = effects(NUMBERS)[FIGURES]
    for model in Ordinal(1e-6), make_pipeline(StandardScaler(), Ordinal(loss="squared")):
        found = marginal_effects(model.fit(NUMBERS, y), NUMBERS, y, sample_weight=np.full(600, 9e3))
        assert_allclose(found[FIGURES], expected, rtol=1e-4)
    moved = NUMBERS * [1e6, 1e-6, 1] + [0, 0, 1e6]
    assert_allclose(effects(moved)["estimate"] * [1e6, 1e-6, 1], expected["estimate"], rtol=1e-4)


def test_a_date_has_a_trend_by_the_day_and_blanks_bend_no_slope():
    days = np.round(X["income"] / 5000)
    dated = X.assign(income=pd.Timestamp("2020-01-01") + pd.to_timedelta(7 * days, "D"))
    expected = effects(X.assign(income=7 * days))["estimate"][0]
    assert effects(dated)["estimate"][0] == pytest.approx(expected, rel=1e-4)
    hidden = X.assign(income=X["income"].where(X["income"] < 55_000))
    is_filled = hidden["income"].notna()
    expected = effects(X[is_filled], y[is_filled]).iloc[0]
    assert abs(effects(hidden)["estimate"][0] - expected["estimate"]) < expected["std_error"] / 2


@pytest.mark.parametrize(
    ("extra", "cause", "unknown"),
    [
        (X["income"] / 12, "collinear", ["income", "extra"]),
        (np.where(X["region"] == "west", "yes", "no"), "collinear", ["region", "extra"]),
        (np.where((y == 3) & (np.arange(600) < 90), "yes", "no"), "separated", ["extra"]),
        (np.where(np.arange(600) == np.argmax(y == 1), "yes", "no"), "too few rows", ["extra"]),
    ],
)
def test_an_effect_that_the_rows_cannot_tell_gets_no_number(extra, cause, unknown):
    with pytest.warns(UserWarning, match=f"extra.*{cause}"):
        found = effects(X.assign(extra=extra))
    is_unknown = found[FIGURES].isna().all(axis=1)
    assert found["column"][is_unknown].tolist() == unknown
    assert np.isfinite(found[FIGURES][~is_unknown]).all(axis=None)


def test_labels_that_a_column_fixes_are_refused():
    with pytest.raises(ValueError, match="separated"):
        effects(labels=np.digitize(X["income"], [40_000, 60_000]))


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"groups": X["region"]}, "too few clusters: 3"),
        ({"coverage": 95}, "between 0 and 1"),
        ({"sample_weight": y == 1}, "one class"),
    ],
)
def test_bad_arguments(arguments, message):
    with pytest.raises(ValueError, match=message):
        effects(**arguments)


@pytest.mark.parametrize(
    ("model", "reason"),
    [
        (Ordinal(kernel="rbf"), "kernel"),
        (Ordinal(temperature=0), "temperature 0"),
        (advord.AutoOrdinalClassifier(), "AutoOrdinalClassifier"),
        (advord.ConstrainedOrdinalClassifier(constraints=lambda w, t: [w >= 0]), "constraints"),
        (make_pipeline(PolynomialFeatures(), Ordinal()), "PolynomialFeatures"),
    ],
)
def test_other_models_are_refused_with_the_call_that_works(model, reason):
    rows = (NUMBERS / NUMBERS.std())[:100]
    with pytest.raises(ValueError, match=f"{reason}.*make_pipeline"):
        marginal_effects(model.fit(rows, y[:100]), rows, y[:100])
