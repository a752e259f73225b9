"""The same rows get the same answers from any frame, and after saving."""

import json
import subprocess
import sys
import zipfile

import numpy as np
import pandas as pd
import polars as pl
import pytest

import advord
from tests.ensemble.tables import LEVELS, SIZES, raw_table
from tests.storage.test_model_file import assert_same

NEW, _ = raw_table(60, seed=1)


def as_polars(frame):
    return pl.from_pandas(frame.astype({"code": "Int64", "size": "string"})).with_columns(
        pl.col("size").cast(pl.Enum(SIZES)),
        pl.col("code").cast(pl.String).cast(pl.Categorical),
        pl.col("day").cast(pl.Date),
    )


def test_polars_and_pandas_train_the_same_model():
    frame, y = raw_table(80)
    first, second = (
        advord.AutoOrdinalClassifier(classes=LEVELS).fit(X, y) for X in (frame, as_polars(frame))
    )
    np.testing.assert_allclose(first.predict_proba(NEW), second.predict_proba(as_polars(NEW)))


def test_a_saved_model_comes_back_whole(fitted, tmp_path):
    advord.save(fitted, tmp_path / "m.advord")
    loaded = advord.load(tmp_path / "m.advord")
    assert_same(fitted, loaded)
    assert (loaded.predict_proba(NEW) == fitted.predict_proba(NEW)).all()
    assert (loaded.predict_interval(NEW) == fitted.predict_interval(NEW)).all()


@pytest.mark.parametrize(
    "damage",
    [
        lambda model: model["mixture"]["members"].clear(),
        lambda model: model["dense_encoder"]["parts"].pop(),
        lambda model: model["dense_encoder"]["parts"][0].update(column=99),
        lambda model: model["mixture"]["members"][0]["fits"][0].update(share=7),
        lambda model: model["mixture"]["members"][0]["fits"][0].update(temperature=0),
        lambda model: model.update(known={"column": 99, "mixture": model["mixture"]}),
    ],
)
def test_parts_that_do_not_fit_together_are_refused(fitted, damage, tmp_path):
    advord.save(fitted, path := tmp_path / "m.advord")
    with zipfile.ZipFile(path) as archive:
        entries = {name: archive.read(name) for name in archive.namelist()}
    (name,) = (name for name in entries if name.endswith(".json"))
    document = json.loads(entries[name])
    damage(document["model"]["model"])
    with zipfile.ZipFile(path, "w") as archive:
        for entry, data in (entries | {name: json.dumps(document)}).items():
            archive.writestr(entry, data)
    with pytest.raises(ValueError, match="damaged"):
        advord.load(path)


def test_the_frozen_model_predicts_without_the_training_libraries(fitted, tmp_path):
    pd.to_pickle((fitted.__advord_model__(), NEW), path := tmp_path / "model.pickle")
    code = (
        f"import pandas, sys; model, rows = pandas.read_pickle({str(path)!r});"
        "model.answers(model.schema.read(rows), 0.9);"
        "assert not {'sklearn', 'numba', 'cvxpy'} & set(sys.modules)"
    )
    subprocess.run([sys.executable, "-c", code], check=True)
