import subprocess
import sys
from functools import partial

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from sklearn.model_selection import train_test_split
from sklearn.preprocessing import StandardScaler

import advord
from tests.data import data_folder, ratings

torch = pytest.importorskip("torch")

from advord.torch import SurrogateLoss, ThresholdHead, predict, probabilities, surrogate_loss  # noqa: E402

soft_loss = partial(advord.surrogate_loss, temperature=1)


def games(n=40, K=5):
    rng = np.random.default_rng(K)
    return torch.tensor(rng.normal(0, 2, (n, K))), torch.tensor(rng.integers(K, size=n))


@pytest.mark.parametrize("K", [2, 5, 30])
@pytest.mark.parametrize("temperature", [0, 1])
def test_equals_the_numpy_loss(K, temperature):
    F, y = games(K=K)
    for potentials in (F, F.round(), F + 1e12):
        expected = advord.surrogate_loss(potentials.numpy(), y.numpy(), temperature=temperature)
        losses = surrogate_loss(potentials, y, reduction="none", temperature=temperature)
        assert_allclose(losses, expected, atol=1e-12)
    assert_allclose(surrogate_loss(F[0], y[0]), soft_loss(F[0].numpy(), int(y[0])))


@pytest.mark.parametrize("reduction", ["mean", "sum", "none"])
@pytest.mark.parametrize("ignored", [-100, 2])
def test_weights_and_ignored_targets(reduction, ignored):
    F, y = games()
    weight = torch.tensor([1.0, 2.0, 0.5, 0.0, 3.0])
    losses, weights = soft_loss(F.numpy(), y.numpy()), weight.numpy()[y]
    y[::3] = ignored
    weights[y == ignored] = 0
    terms = weights * losses
    expected = {"none": terms, "sum": terms.sum(), "mean": terms.sum() / weights.sum()}

    criterion = SurrogateLoss(weight, ignore_index=ignored, reduction=reduction)
    loss = criterion(F.requires_grad_(), y)
    assert_allclose(loss.detach(), expected[reduction], atol=1e-12)
    loss.sum().backward()
    assert not F.grad[y == ignored].any()


def test_gradcheck_away_from_kinks():
    F, y = games(n=8)
    y[0] = -100
    criterion = SurrogateLoss(torch.arange(1.0, 6.0))
    assert torch.autograd.gradcheck(lambda F: criterion(F, y), F.requires_grad_())

    head, scores = ThresholdHead(5, dtype=torch.float64), games(n=8, K=1)[0]

    def through_head(scores, thresholds):
        return criterion(torch.func.functional_call(head, {"thresholds": thresholds}, scores), y)

    assert torch.autograd.gradcheck(through_head, (scores.requires_grad_(), head.thresholds))


def test_gradient_on_a_kink_is_a_subgradient():
    F, y = games(n=300)
    F = F.round().requires_grad_()
    losses = surrogate_loss(F, y, reduction="none", temperature=0)
    losses.sum().backward()
    step = np.random.default_rng(0).normal(0, 0.1, F.shape)
    moved = advord.surrogate_loss(F.detach().numpy() + step, y.numpy())
    assert (moved >= losses.detach().numpy() + (F.grad.numpy() * step).sum(axis=1) - 1e-12).all()


def test_images_have_their_levels_on_the_second_axis():
    F, y = games(n=24)
    images = F.reshape(2, 3, 4, 5).movedim(-1, 1)
    losses = surrogate_loss(images, y.reshape(2, 3, 4).int(), reduction="none")
    assert_allclose(losses, soft_loss(F.numpy(), y.numpy()).reshape(2, 3, 4))
    head, scores = ThresholdHead(5), F[:, 0]
    assert torch.equal(head(scores.reshape(2, 1, 12)).movedim(1, -1).flatten(0, 1), head(scores))


@pytest.mark.parametrize("dtype", [torch.float16, torch.bfloat16, torch.float32])
@pytest.mark.parametrize(("n", "K"), [(70_000, 3), (20, 600)])
def test_narrow_types_round_only_the_result(dtype, n, K):
    F, y = games(n, K)
    F = F.to(dtype)
    loss = surrogate_loss(F, y)
    assert loss.dtype == dtype
    expected = soft_loss(F.double().numpy(), y.numpy()).mean()
    assert loss.item() == pytest.approx(expected, rel=2 * torch.finfo(dtype).eps)


def test_autocast_gives_the_type_of_cross_entropy():
    F, y = games()
    with torch.autocast("cpu"):
        F = F.bfloat16()
        assert surrogate_loss(F, y).dtype == torch.nn.functional.cross_entropy(F, y).dtype


def test_a_masked_level_is_never_played():
    F, y = games(K=4)
    masked = torch.nn.functional.pad(F, (0, 1), value=-torch.inf)
    assert_allclose(surrogate_loss(masked, y), surrogate_loss(F, y))


def test_everything_follows_the_device():
    head, criterion = ThresholdHead(4).to("meta"), SurrogateLoss(torch.ones(4)).to("meta")
    y = torch.zeros(6, dtype=torch.long, device="meta")
    assert criterion(head(torch.zeros(6, 1, device="meta")), y).device.type == "meta"
    assert list(criterion.state_dict()) == ["weight"]


def test_head_gives_the_potentials_of_the_estimator():
    X, y = ratings(n=80, d=3, K=4)
    model = advord.AdversarialOrdinalClassifier().fit(X, y)
    head = ThresholdHead(4, dtype=torch.float64)
    assert head.thresholds.tolist() == [-1, 0, 1]
    head.load_state_dict({"thresholds": torch.tensor(model.thresholds_)})
    assert_allclose(head(torch.tensor(X @ model.coef_.T)).detach(), model.potentials(X), atol=1e-12)


def test_the_documented_recipe_beats_the_median_on_a_noisy_table():
    table = pd.read_csv(data_folder("ratings") / "wine_white.csv.gz")
    y = table.pop("label").to_numpy()
    X, X_test, y, y_test = train_test_split(table, y, random_state=0)
    X, X_test = map(StandardScaler().fit(X).transform, (X, X_test))
    torch.manual_seed(0)
    layers = torch.nn.Linear(11, 16), torch.nn.ReLU(), torch.nn.Linear(16, 1), ThresholdHead(7)
    network = torch.nn.Sequential(*layers).double()
    optimiser = torch.optim.Adam(network.parameters(), lr=0.01, weight_decay=10 / len(X))
    for _ in range(200):
        optimiser.zero_grad()
        SurrogateLoss()(network(torch.tensor(X)), torch.tensor(y)).backward()
        optimiser.step()
    predicted = predict(network(torch.tensor(X_test))).numpy()
    assert np.abs(predicted - y_test).mean() < 0.9 * np.abs(np.median(y) - y_test).mean()


@pytest.mark.parametrize("temperature", [0, 0.01, 1, 3])
def test_predictions_and_probabilities_are_the_estimators(temperature):
    X, y = ratings(K=6)
    model = advord.AdversarialOrdinalClassifier(temperature=temperature).fit(X, y)
    F = torch.tensor(model.potentials(X))
    assert predict(F, temperature=temperature).tolist() == model.predict(X).tolist()
    if temperature:
        expected = model.predict_proba(X)
        assert_allclose(probabilities(F, temperature=temperature), expected, atol=1e-12)
    images = F.reshape(2, 6, 10, 6).movedim(-1, 1)
    assert predict(images).flatten().equal(predict(F))
    assert predict(F[0]) == predict(F)[0]
    assert_allclose(probabilities(images).movedim(1, -1).flatten(0, 2), probabilities(F))


@pytest.mark.parametrize(
    ("call", "error", "words"),
    [
        (lambda F, y: surrogate_loss(F, y, reduction="avg"), ValueError, "reduction"),
        (lambda F, y: SurrogateLoss(reduction="avg"), ValueError, "reduction"),
        (lambda F, y: surrogate_loss(F.long(), y), TypeError, "floating-point"),
        (lambda F, y: surrogate_loss(F, y.double()), TypeError, "integer ranks"),
        (lambda F, y: surrogate_loss(F[:, :1], y), ValueError, "ThresholdHead"),
        (lambda F, y: surrogate_loss(F, y[:, None]), ValueError, r"shape \(40,\)"),
        (lambda F, y: surrogate_loss(F, y, torch.ones(4)), ValueError, "5 levels"),
        (lambda F, y: surrogate_loss(F, y + 1), IndexError, "5 is out of bounds"),
        (lambda F, y: surrogate_loss(F, y - 1), IndexError, "-1 is out of bounds"),
        (lambda F, y: probabilities(F, temperature=0), ValueError, "temperature"),
        (lambda F, y: predict(F[:, :1]), ValueError, "ThresholdHead"),
        (lambda F, y: ThresholdHead(1), ValueError, "n_classes"),
        (lambda F, y: ThresholdHead(5)(F), ValueError, "one score"),
    ],
)
def test_bad_input(call, error, words):
    with pytest.raises(error, match=words):
        call(*games())


def test_without_torch_the_error_names_the_extra():
    code = "import sys; sys.modules['torch'] = None; import advord; advord.torch"
    result = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True)
    assert 'pip install ".[torch]"' in result.stderr


def test_at_a_temperature_the_gradient_is_the_probabilities_less_the_target():
    X, y = ratings()
    model = advord.AdversarialOrdinalClassifier(temperature=0.5).fit(X, y)
    potentials = torch.tensor(model.potentials(X), requires_grad=True)
    loss = SurrogateLoss(reduction="none", temperature=0.5)(potentials, torch.tensor(y))
    loss.sum().backward()
    expected = advord.surrogate_loss(model.potentials(X), y, temperature=0.5)
    np.testing.assert_allclose(loss.detach(), expected, atol=1e-12)
    np.testing.assert_allclose(potentials.grad, model.predict_proba(X) - np.eye(4)[y], atol=1e-12)


@pytest.mark.parametrize("dtype", [torch.float16, torch.bfloat16])
def test_a_narrow_head_predicts_the_level_that_its_score_lies_in(dtype):
    head = ThresholdHead(30, dtype=dtype)
    scores = (torch.arange(-64, 64) / 4 + 0.125).to(dtype).requires_grad_()
    potentials = head(scores)
    assert potentials.argmax(dim=1).equal((scores[:, None] > head.thresholds).sum(dim=1))
    surrogate_loss(potentials, torch.zeros(128, dtype=torch.long)).backward()
    assert scores.grad.dtype == head.thresholds.grad.dtype == dtype


def test_float16_never_reaches_nll_loss_which_older_versions_lack(monkeypatch):
    seen, nll_loss = set(), torch.nn.functional.nll_loss

    def spy(input, *args, **options):
        seen.add(input.dtype)
        return nll_loss(input, *args, **options)

    monkeypatch.setattr(torch.nn.functional, "nll_loss", spy)
    F, y = games()
    assert surrogate_loss(F.half(), y).dtype == torch.float16 and seen == {torch.float32}
