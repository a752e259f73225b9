"""Losses whose actions are not the labels: fewer of them, or all named."""

import json
from itertools import combinations

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import advord
from advord import AdversarialOrdinalClassifier as Model
from advord import modeling
from advord._cli.main import main
from advord.exceptions import DegenerateModelWarning
from tests.data import ratings
from tests.games.test_games import highs_value, random_games

X, y = ratings(n=120, d=2)
PAIRS = list(combinations(range(4), 2))
LOSSES = {
    "two": (np.array([[0.0, 1, 3, 6], [2, 1, 0.5, 0]]), ["leave", "treat"]),
    "top-2": (
        np.array([[label not in pair for label in range(4)] for pair in PAIRS], dtype=float),
        [f"{a} or {b}" for a, b in PAIRS],
    ),
    "ends": (abs(np.array([[0.0], [3]]) - np.arange(4)), [0, 3]),
    "renamed": (abs(np.arange(4.0)[:, None] - np.arange(4)), list("wxyz")),
}
each_loss = pytest.mark.parametrize(("L", "actions"), LOSSES.values(), ids=LOSSES)


@pytest.mark.parametrize("L", [LOSSES["two"][0], np.array([[1.0, 0, 2, 1]])])
def test_the_games(L):
    F, labels = random_games(4, n=9)
    expected = [highs_value(L + f - f[label]) for f, label in zip(F, labels, strict=True)]
    assert_allclose(advord.surrogate_loss(F, labels, loss=L), expected, atol=1e-8)
    for method in "lp", "exact":
        solution = advord.solve_game(F, labels, loss=L, method=method)
        assert_allclose(solution.value.astype(float), expected, atol=1e-7)
    assert advord.verify_games(F, labels, loss=L).ok
    formula = str(advord.derive_surrogate(L))
    assert advord.verify_formula(eval(f"lambda f, y: {formula}"), L).ok
    with pytest.raises(ValueError, match="actions are not the labels"):
        advord.check_consistency(L)


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("temperature", ["auto", 0])
@each_loss
def test_a_model_takes_named_actions_and_saves_them(L, actions, temperature, tmp_path):
    model = Model(loss=L, actions=actions, temperature=temperature).fit(X, y)
    rows = np.array([actions.index(action) for action in model.predict(X).tolist()])
    assert model.score(X, y) == pytest.approx(-L[rows, y].mean())
    assert model.score(X, y) > -0.9 * L[:, y].mean(axis=1).min()
    assert model.predict_strategy(X).shape == (len(X), len(L))
    assert model.decision_function(X).shape == (len(X), 4)
    if temperature:
        assert_array_equal(rows, (model.predict_proba(X) @ L.T).argmin(axis=1))
    advord.save(model, tmp_path / "model.advord")
    assert_array_equal(advord.load(tmp_path / "model.advord").predict(X), model.predict(X))


@each_loss
def test_the_optimum_is_that_of_cvxpy(L, actions):
    options = {"loss": L, "features": "multiclass", "fit_intercept": True, "intercept_penalty": 1}
    model = Model(actions=actions, temperature=0, **options).fit(X, y)
    optimum = modeling.primal_problem(X, y, **options).problem.solve()
    assert model.objective_ == pytest.approx(optimum, rel=2e-6)


@pytest.mark.filterwarnings("error", "ignore:The search's best point")
@pytest.mark.parametrize(
    "kind",
    [
        advord.AdversarialOrdinalClassifierCV,
        advord.ConstrainedOrdinalClassifier,
        advord.AutoOrdinalClassifier,
    ],
)
def test_the_other_estimators(kind):
    L, actions = LOSSES["two"]
    assert set(kind(loss=L, actions=actions).fit(X, y).predict(X)) == set(actions)


def test_a_plot_names_the_true_label_and_not_an_action():
    L, actions = LOSSES["two"]
    ax = advord.plots.loss_along_score(Model(loss=L, actions=actions).fit(X, y), 3)
    assert ax.get_ylabel() == "Loss if the true label is 3"
    ax.figure.clear()


def test_a_constant_model_names_its_action():
    with pytest.warns(DegenerateModelWarning, match="predicts 'free' for every"):
        Model(loss=[[1, 2, 3, 4], [0, 0, 0, 0]], actions=["dear", "free"]).fit(X, y)


@pytest.mark.parametrize(
    ("actions", "message"),
    [(None, "all 2 rows"), (["one"], "all 2 rows"), (["same", "same"], "must differ")],
)
def test_each_action_needs_its_own_name(actions, message):
    with pytest.raises(ValueError, match=message):
        Model(loss=LOSSES["two"][0], actions=actions).fit(X, y)


@pytest.mark.parametrize("model", [[], ["--model=ordinal"], ["--temperature=0"]], ids=str)
@pytest.mark.parametrize("name", ["top-2", "ends"])
def test_a_loss_file(name, model, tmp_path, monkeypatch, capsys):
    L, actions = LOSSES[name]
    monkeypatch.chdir(tmp_path)
    pd.DataFrame(X, columns=["a", "b"]).assign(grade=y).to_csv("t.csv", index=False)
    pd.DataFrame(L, index=actions).iloc[:, ::-1].to_csv("costs.csv")
    fit = ["fit", "t.csv", "--target=grade", "--loss=costs.csv", "--out=m.advord", *model]
    for command in fit, ["show", "m.advord"], ["predict", "m.advord", "t.csv"]:
        assert main(command) == 0
    assert "abstains" not in capsys.readouterr().err
    assert main(["evaluate", "m.advord", "t.csv", "--json"]) == 0
    report = json.loads(capsys.readouterr().out)
    predicted = advord.load("m.advord").predict("t.csv").tolist()
    assert report["predictions"] == actions
    assert report["error"] == pytest.approx(L[list(map(actions.index, predicted)), y].mean())
    assert report["accuracy"] == (np.mean(predicted == y) if name == "ends" else None)
    assert main(["derive", "--loss=costs.csv"]) == 0
    assert "The actions are not the labels" in capsys.readouterr().out
