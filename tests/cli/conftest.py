import json
from dataclasses import dataclass

import numpy as np
import pandas as pd
import pytest

from advord._cli.main import main
from tests.data import ratings


@dataclass
class Result:
    status: int
    out: str
    err: str

    @property
    def json(self):
        assert self.status == 0, self.err
        return json.loads(self.out)

    @property
    def predictions(self):
        assert self.status == 0, self.err
        header, *rows = self.out.splitlines()
        assert header == "prediction"
        return rows


@pytest.fixture
def run(tmp_path, monkeypatch, capsys):
    """Run a command, given as words with spaces between them, in an empty folder."""
    monkeypatch.chdir(tmp_path)

    def run(command, *words):
        try:
            status = main([*command.split(), *words])
        except SystemExit as exit:
            status = exit.code
        return Result(status, *capsys.readouterr())

    return run


@pytest.fixture
def flats(tmp_path):
    """A table with large numbers, empty cells and text, which is also saved as flats.csv."""
    X, ranks = ratings(n=120, d=3, K=3, noise=0.3)
    table = pd.DataFrame(
        {
            "price": (9000 + 2000 * X[:, 0]).round(2),
            "area": np.where(np.arange(120) % 20 == 3, np.nan, X[:, 1].round(3)),
            "town": np.where(X[:, 2] > 0, "Zürich", "Bern"),
            "grade": np.take(["low", "mid", "high"], ranks),
        }
    )
    table.to_csv(tmp_path / "flats.csv", index=False)
    return table


@pytest.fixture
def fit(run, flats):
    """Fit the ordinal model to the flats' grades, save it as m.advord, and return the report."""

    def fit(options="", file="flats.csv"):
        options += "" if "--model" in options else " --model ordinal"
        command = f"fit {file} --target grade --order low,mid,high --out m.advord --json {options}"
        return run(command).json

    return fit
