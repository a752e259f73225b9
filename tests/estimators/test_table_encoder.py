"""``TableEncoder`` against scikit-learn's own transformers, and in a model file."""

import numpy as np
import pandas as pd
import pytest
from scipy import sparse
from sklearn.base import clone
from sklearn.compose import make_column_transformer
from sklearn.impute import SimpleImputer
from sklearn.pipeline import Pipeline, make_pipeline
from sklearn.preprocessing import MinMaxScaler, OneHotEncoder, StandardScaler
from sklearn.utils import estimator_checks as checks

import advord
from advord import TableEncoder
from tests.data import ratings
from tests.storage.test_model_file import assert_same

X, y = ratings(n=60, d=2, K=3)
TABLE = pd.DataFrame(
    {"shop": np.take(["a", "b", "c"], y), "x": X[:, 0], "code": y % 2, "unit": "m"}
)
TABLE.loc[::7, "x"] = np.nan
Ordinal = advord.AdversarialOrdinalClassifier


@pytest.mark.filterwarnings("ignore::UserWarning")
@pytest.mark.parametrize(
    "check",
    [
        checks.check_transformer_get_feature_names_out,
        checks.check_transformer_get_feature_names_out_pandas,
        checks.check_get_feature_names_out_error,
        checks.check_set_output_transform,
        checks.check_set_output_transform_pandas,
        checks.check_global_output_transform_pandas,
        checks.check_set_output_transform_polars,
    ],
)
def test_scikit_learn_checks_of_names_and_output(check):
    check("TableEncoder", TableEncoder())


@pytest.mark.parametrize("kind", ["pandas", "polars", "array"])
def test_it_equals_an_imputer_a_scaler_and_a_one_hot_encoder(kind):
    numbers = make_pipeline(SimpleImputer(strategy="median"), StandardScaler())
    twin = make_column_transformer((numbers, ["x"]), (OneHotEncoder(), ["shop", "code"]))
    table = TABLE.to_numpy() if kind == "array" else TABLE
    if kind == "polars":
        table = pytest.importorskip("polars").from_pandas(TABLE)
    encoder = TableEncoder(categorical=[2])
    np.testing.assert_allclose(encoder.fit_transform(table), twin.fit_transform(TABLE), atol=1e-12)
    names = encoder.get_feature_names_out(list(TABLE)).tolist()
    assert names == ["x", "shop=a", "shop=b", "shop=c", "code=0", "code=1"]


def test_columns_are_found_by_name_and_an_unseen_category_warns():
    encoder = TableEncoder().fit(TABLE)
    assert (encoder.transform(TABLE[["code", "x", "shop"]]) == encoder.transform(TABLE)).all()
    with pytest.raises(ValueError, match="no column 'x'"):
        encoder.transform(TABLE.drop(columns="x"))
    with pytest.warns(UserWarning, match="'shop' has an unseen category in 60 rows"):
        assert not encoder.transform(TABLE.assign(shop="z"))[:, 2:].any()


def test_many_categories_are_sparse_unless_the_output_is_a_frame():
    table = pd.DataFrame({"street": [f"s{i % 400}" for i in range(1000)]})
    assert sparse.issparse(matrix := TableEncoder().fit_transform(table))
    frame = clone(TableEncoder().set_output(transform="pandas")).fit_transform(table)
    assert (frame.to_numpy() == matrix.toarray()).all()


@pytest.mark.parametrize(
    ("steps", "rows", "labels"),
    [
        ([TableEncoder(categorical=["code"]), Ordinal(kernel="rbf")], TABLE, y),
        ([TableEncoder(), StandardScaler(with_std=False), Ordinal()], TABLE.to_numpy(), y),
        ([StandardScaler(), advord.GaussianAUCClassifier()], X, y > 0),
        ([StandardScaler(with_mean=False), Ordinal()], sparse.csr_array(X), y),
    ],
)
def test_a_pipeline_comes_back_whole(tmp_path, steps, rows, labels):
    model = Pipeline([(f"step {i}", step) for i, step in enumerate(steps)]).fit(rows, labels)
    advord.save(model, tmp_path / "m")
    loaded = advord.load(tmp_path / "m")
    assert_same(model, loaded)
    assert (loaded.decision_function(rows) == model.decision_function(rows)).all()


@pytest.mark.parametrize(
    ("steps", "error", "message"),
    [
        ([MinMaxScaler(), Ordinal()], TypeError, "Pipeline of MinMaxScaler"),
        ([StandardScaler(), TableEncoder(), Ordinal()], TypeError, "in that order"),
        ([TableEncoder(), StandardScaler()], TypeError, "Cannot save a StandardScaler"),
        ([TableEncoder(), Ordinal()], ValueError, "not fitted"),
    ],
)
def test_other_pipelines_are_refused(tmp_path, steps, error, message):
    with pytest.raises(error, match=message):
        advord.save(make_pipeline(*steps), tmp_path / "m")
