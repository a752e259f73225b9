import subprocess
import sys

import numpy as np
import pytest
from numpy.testing import assert_allclose
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

import advord
from advord import plots
from advord.baselines import AllThresholdClassifier
from tests.data import paper_model, ratings
from tests.plots.reading import assert_legible, curve, legend_texts


def test_game_by_hand(pyplot):
    ax = pyplot.subplots(layout="constrained")[1]
    assert plots.game([0.0, 0.5, -0.4], 1, ax=ax) is ax
    payoff = [[-0.5, 1, 1.1], [0.5, 0, 0.1], [1.5, 1, -0.9]]
    assert_allclose(ax.images[0].get_array(), payoff)
    assert_allclose([float(text.get_text()) for text in ax.texts[:9]], np.ravel(payoff))
    assert [text.get_text() for text in ax.texts[9:]] == ["20%", "80%", "", "50%", "", "50%"]
    assert ax.get_title().endswith("the value is 0.3")
    assert_legible(ax)


@pytest.mark.parametrize("K", [2, 10, 40])
@pytest.mark.parametrize("loss", ["squared", advord.Abstain(0.3, label="refer")])
def test_the_bars_of_a_game_are_an_equilibrium(K, loss):
    ax = plots.game(np.random.default_rng(K).normal(0, 0.3, K), 1, loss=loss)
    payoff = np.asarray(ax.images[0].get_array())
    predictor, adversary = (bars.datavalues / bars.datavalues.sum() for bars in ax.containers)
    assert (predictor @ payoff).max() == pytest.approx((payoff @ adversary).min())
    assert (ax.get_yticklabels()[-1].get_text() == "refer") == (loss != "squared")
    if K < 40:
        assert_legible(ax)


@pytest.mark.parametrize("y", [0, 1, 2])
def test_each_contour_lies_at_its_level(y):
    ax = plots.loss_contours(y)
    lines, n_checked = ax.collections[1], 0
    for level, path in zip(lines.levels, lines.get_paths(), strict=True):
        F = np.insert(path.vertices, y, 0, axis=1)
        pairs = [(F[:, j] + F[:, k] + j - k) / 2 for j in range(3) for k in range(3)]
        # A contour cuts the corner of a grid cell, whose side is 0.05.
        assert_allclose(np.max(pairs, axis=0), level, atol=0.025)
        n_checked += len(F)
    assert n_checked > 1000
    assert ax.get_xlabel() == f"$f_{int(y == 0)} - f_{y}$"
    assert_legible(ax)


def test_contours_with_the_same_levels_share_a_colour_scale():
    def colours(**settings):
        return [plots.loss_contours(y, **settings).collections[0].to_rgba(3.0) for y in (0, 1)]

    assert len(set(colours())) == 2
    assert len(set(colours(levels=np.arange(7)))) == 1


@pytest.mark.parametrize("y", [0, 2, 4])
def test_losses_along_the_score(y):
    thresholds = np.array([-3, -1, 0, 2.5])
    ax = plots.loss_along_score(thresholds, y)
    scores, surrogate = curve(ax, "Adversarial")
    # With ordered thresholds the surrogate is a sum over them, which the plot does not use.
    g = thresholds - scores[:, None]
    terms = np.maximum(g + 1, 0) / 2 + np.maximum(g - 1, 0) / 2 - (y <= np.arange(4)) * g
    assert_allclose(surrogate, terms.sum(axis=1), atol=1e-12)
    assert_allclose(curve(ax, "Absolute")[1], abs(np.searchsorted(thresholds, scores) - y))
    below = [np.maximum(0, 1 + cut - scores) for cut in thresholds[:y]]
    above = [np.maximum(0, 1 - cut + scores) for cut in thresholds[y:]]
    assert_allclose(curve(ax, "All-threshold")[1], sum(below + above), atol=1e-12)
    assert_allclose(curve(ax, "Immediate")[1], sum(below[-1:] + above[:1]), atol=1e-12)
    assert [line[0, 0] for line in ax.collections[0].get_segments()] == thresholds.tolist()
    assert_legible(ax)


def test_a_model_names_its_levels_in_their_order():
    X, ranks = ratings(n=90, d=2, K=3, noise=0.3)
    levels = ["low", "mid", "high"]
    model = make_pipeline(StandardScaler(), paper_model(classes=levels))
    ax = plots.loss_along_score(model.fit(X, np.take(levels, ranks)), "high")
    assert curve(ax, "Absolute")[1][[0, -1]].tolist() == [2, 0]
    (top,) = ax.child_axes
    for at, text in zip(top.get_xticks(), top.get_xticklabels(), strict=True):
        assert text.get_text() == levels[np.searchsorted(model[-1].thresholds_, at)]
    assert len(top.get_xticks()) == 3


def test_another_loss_is_drawn_as_itself():
    X, ranks = ratings(n=90, d=2, K=3, noise=0.3)
    model = paper_model(loss=advord.Abstain(0.3)).fit(X, ranks)
    ax = plots.loss_along_score(model, 0)
    assert set(curve(ax, "Loss of the prediction")[1]) == {0, 0.3, 1}
    assert len(legend_texts(ax)) == 2


def test_crowded_thresholds_stay_legible():
    assert_legible(plots.loss_along_score(np.repeat(np.arange(30) / 4, 2), 30))


@pytest.mark.parametrize(
    ("call", "words"),
    [
        (lambda: plots.game(np.zeros((2, 3)), 0), "One game"),
        (lambda: plots.loss_contours(3), "from 0 to 2"),
        (lambda: plots.loss_contours(0, limit=0), "limit"),
        (lambda: plots.loss_along_score([1, 0], 0), "ascending"),
        (lambda: plots.loss_along_score(paper_model(), 0), "fitted"),
        (lambda: plots.gap_history(advord.GaussianAUCClassifier()), "ordinal model"),
        (lambda: plots.search_surface(paper_model()), "fitted search"),
        (lambda: plots.projected_scores(paper_model(), [[0]], [0]), "Gaussian"),
    ],
)
def test_bad_input_opens_no_figure(pyplot, call, words):
    with pytest.raises(ValueError, match=words):
        call()
    assert not pyplot.get_fignums()


def test_without_matplotlib_drawing_names_the_extra():
    code = (
        "import sys; sys.modules['matplotlib'] = None; import advord.plots; print('imported'); "
        "advord.plots.loss_contours(0)"
    )
    result = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True)
    assert result.stdout == "imported\n"
    assert 'pip install ".[plots]"' in result.stderr


@pytest.mark.parametrize(
    "model",
    [
        paper_model(),
        paper_model(temperature=1),
        paper_model(10, loss=advord.WeightedAbsolute(30, 10)),
        AllThresholdClassifier(),
    ],
    ids=["plain", "soft", "weighted", "baseline"],
)
def test_every_long_label_is_shown_over_the_scores_that_predict_it(model):
    X, ranks = ratings(n=200, K=5)
    levels = ["Strongly disagree", "Somewhat disagree", "Neither agree nor disagree"]
    levels += ["Somewhat agree", "Strongly agree"]
    model.set_params(classes=levels).fit(X, np.take(levels, ranks))
    (top,) = plots.loss_along_score(model, levels[1]).child_axes
    assert [text.get_text() for text in top.get_xticklabels()] == levels
    rows = top.get_xticks()[:, None] * model.coef_ / (model.coef_**2).sum()
    assert model.predict(rows).tolist() == levels
