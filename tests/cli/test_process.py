"""What only a real process shows: imports, pipes and signals."""

import errno
import os
import signal
import subprocess
import sys
from contextlib import redirect_stdout
from pathlib import Path

import pandas as pd
import pytest

import advord
from advord._cli.main import main
from advord._storage.model_file import load_frozen
from tests.data import ratings

posix_only = pytest.mark.skipif(os.name != "posix", reason="needs POSIX pipes and signals")


def start(*words, **streams):
    environment = os.environ | {"PYTHONPATH": str(Path(advord.__file__).parents[1])}
    return subprocess.Popen(
        [sys.executable, *words], env=environment, stderr=subprocess.PIPE, **streams
    )


@pytest.mark.parametrize("command", [[], ["fit"], ["predict"], ["evaluate"], ["show"]])
def test_help_loads_no_heavy_library(command):
    process = start("-X", "importtime", "-m", "advord", *command, "--help", stdout=subprocess.PIPE)
    out, imports = process.communicate(timeout=120)
    assert process.returncode == 0 and out.startswith(b"usage: advord")
    loaded = {line.rpartition("|")[2].strip() for line in imports.decode().splitlines()}
    assert "argparse" in loaded
    assert not loaded & {"sklearn", "cvxpy", "numba", "matplotlib", "pandas"}


def test_applying_a_model_file_loads_no_training_library(tmp_path):
    samples = Path(__file__).parents[1] / "storage" / "models" / "v2"
    rows = pd.read_csv(samples / "rows.csv").fillna(0)
    rows.to_csv(tmp_path / "named.csv", index=False)
    rows[["a", "b", "c"]].to_csv(tmp_path / "bare.csv", index=False)
    rows.assign(grade="mid").to_csv(tmp_path / "labelled.csv", index=False)
    commands = []
    for path in sorted(samples.glob("*.advord")):
        table = "named.csv" if load_frozen(path).by_name else "bare.csv"
        commands += [["show", str(path)], ["predict", str(path), table]]
        commands += [["evaluate", str(path), "labelled.csv"]] * path.stem.startswith("table")
    slow = {f"scipy.{name}" for name in ("linalg", "sparse", "spatial", "special")}
    program = (
        "import sys; from advord._cli.main import main\n"
        f"assert not main({['predict', str(samples / 'table.advord'), 'named.csv']})\n"
        f"assert not {slow} & set(sys.modules)\n"
        f"assert not any(main(command) for command in {commands})\n"
        "print(*sys.modules)"
    )
    process = start("-c", program, stdout=subprocess.PIPE, cwd=tmp_path)
    out, err = process.communicate(timeout=120)
    assert process.returncode == 0, err
    loaded = set(out.decode().splitlines()[-1].split())
    assert {"pandas", "advord._ensemble.model", "advord._gaussian.model"} <= loaded
    assert not loaded & {
        "sklearn",
        "numba",
        "cvxpy",
        "tqdm",
        "joblib",
        "scipy.stats",
        "scipy.optimize",
    }


@posix_only
def test_a_closed_pipe_is_quiet(fit):
    fit("--folds 2")
    reader, writer = os.pipe()
    os.close(reader)
    process = start(
        "-m", "advord", "predict", "m.advord", "-", stdin=subprocess.PIPE, stdout=writer
    )
    os.close(writer)
    _, err = process.communicate(Path("flats.csv").read_bytes(), timeout=120)
    assert (process.returncode, err) == (141, b"")


@posix_only
def test_ctrl_c_stops_a_search_and_leaves_nothing(tmp_path):
    X, y = ratings(n=3000, noise=2)
    pd.DataFrame(X).add_prefix("x").assign(y=y).to_csv(tmp_path / "t.csv", index=False)
    # A test runner in the background passes on an ignored SIGINT, so put back Python's handler.
    program = (
        "import runpy, signal; signal.signal(signal.SIGINT, signal.default_int_handler);"
        "runpy.run_module('advord')"
    )
    options = ["--target=y", "--kernel=rbf", "--tune", "--out=m"]
    with start("-c", program, "fit", "t.csv", *options, cwd=tmp_path) as process:
        try:
            assert b"tuning" in process.stderr.read(8)
            process.send_signal(signal.SIGINT)
            _, err = process.communicate(timeout=120)
        finally:
            process.kill()
    assert process.returncode == -signal.SIGINT and b"Traceback" not in err
    assert os.listdir(tmp_path) == ["t.csv"]


@pytest.mark.parametrize(("filename", "status"), [(None, 141), ("a?.csv", 1)])
def test_windows_names_a_closed_pipe_as_it_does_an_illegal_file(monkeypatch, filename, status):
    def run(_):
        monkeypatch.setattr(sys, "platform", "win32")
        raise OSError(errno.EINVAL, "Invalid argument", filename)

    monkeypatch.setattr("advord._cli.verify.run", run)
    reader, writer = os.pipe()
    with open(reader), open(writer, "w") as pipe, redirect_stdout(pipe):
        assert main(["verify"]) == status
