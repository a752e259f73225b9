"""The same rows get the same answers from any frame, from a file, and after saving."""

import subprocess
import sys
from collections import Counter

import numpy as np
import pandas as pd
import polars as pl
import pytest

import advord
from advord._io import tables
from advord._io.options import ReadOptions
from advord._storage import archive
from tests.ensemble.tables import LEVELS, SIZES, raw_table
from tests.storage.test_model_file import assert_same

NEW, _ = raw_table(60, seed=1)


def as_polars(frame):
    return pl.from_pandas(frame.astype({"code": "Int64", "size": "string"})).with_columns(
        pl.col("size").cast(pl.Enum(SIZES)),
        pl.col("code").cast(pl.String).cast(pl.Categorical),
        pl.col("day").cast(pl.Date),
    )


def from_blocks(model, path):
    unseen = Counter()
    blocks = list(tables.read_blocks(path, model.read_options(ReadOptions())))
    assert len(blocks) > 2
    parts = [model.probabilities(model.read_block(block, unseen)) for block in blocks]
    assert not unseen
    return np.vstack(parts)


@pytest.mark.parametrize("writer", ["pandas", "german", "polars"])
def test_a_file_in_blocks_gives_what_the_frame_gives(fitted, writer, tmp_path, monkeypatch):
    monkeypatch.setattr(tables, "BLOCK_CELLS", 50)
    path, model = tmp_path / "rows.csv", fitted.__advord_model__()
    if writer == "polars":
        as_polars(NEW.astype({"wait": str})).write_csv(path)
    else:
        NEW.to_csv(
            path, index=False, **({"sep": ";", "decimal": ","} if writer == "german" else {})
        )
    found = from_blocks(model, path)
    np.testing.assert_allclose(found.cumsum(axis=1), fitted.predict_cumulative(NEW), atol=1e-9)
    assert (model.labels(found) == fitted.predict(NEW)).all()
    assert (model.intervals(found, 0.8) == fitted.predict_interval(NEW, 0.8)).all()


def test_polars_and_pandas_train_the_same_model():
    frame, y = raw_table(80)
    first, second = (
        advord.AutoOrdinalClassifier(classes=LEVELS).fit(X, y) for X in (frame, as_polars(frame))
    )
    kinds = [column.kind for column in second.__advord_model__().columns]
    assert " ".join(kinds) == "number number text ordered text text date duration number"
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
        lambda model: model["views"].clear(),
        lambda model: model["features"].pop(),
        lambda model: model["features"][0].update(column=99),
        lambda model: model["features"][0].update(spread=0),
        lambda model: model["columns"][2]["categories"].append("west"),
        lambda model: model["views"][0]["members"][0].update(share=7),
        lambda model: model.update(temperature=0),
    ],
)
def test_parts_that_do_not_fit_together_are_refused(fitted, damage, tmp_path):
    advord.save(fitted, path := tmp_path / "m.advord")
    fields = archive.read_archive(path)[0]
    damage(fields)
    archive.write_archive(fields, path)
    with pytest.raises(ValueError, match="damaged"):
        advord.load(path)


def test_the_frozen_model_predicts_without_the_training_libraries(fitted, tmp_path):
    pd.to_pickle((fitted.__advord_model__(), NEW), path := tmp_path / "model.pickle")
    code = (
        f"import pandas, sys; model, rows = pandas.read_pickle({str(path)!r});"
        "model.labels(model.probabilities(model.read(rows)));"
        "assert not {'sklearn', 'numba', 'cvxpy'} & set(sys.modules)"
    )
    subprocess.run([sys.executable, "-c", code], check=True)
