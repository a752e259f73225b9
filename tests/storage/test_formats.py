"""Files of every format open and answer as they did, and the format is easy to extend."""

import json
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import advord
from advord._cli.main import main
from advord._gaussian.model import GaussianModel
from advord._storage.archive import FORMAT_VERSION
from advord._storage.kinds import Estimator
from advord._storage.values import from_plain, to_plain
from advord._utils.stored import AnyOf, Stored, subclasses
from tests.storage import format_page
from tests.storage.fuzz import SAMPLES, pack, unpacked
from tests.storage.samples import answers_of
from tests.storage.test_model_file import assert_same

FOLDER = Path(__file__).with_name("models")
pytestmark = pytest.mark.filterwarnings("ignore:Column .* has an unseen category")


def name_of(sample):
    return f"{sample.parent.name}-{sample.stem}"


def recorded(sample):
    return json.loads(sample.with_name("answers.json").read_text())[sample.stem]


@pytest.mark.parametrize("sample", SAMPLES, ids=name_of)
def test_a_sample_answers_as_it_did_and_can_be_saved_again(tmp_path, sample):
    expected = recorded(sample)
    again = tmp_path / sample.name
    (tmp_path / "rows.csv").write_bytes(sample.with_name("rows.csv").read_bytes())
    advord.save(advord.load(sample), again)
    for path in sample, again:
        answers = answers_of(path)
        assert answers["predictions"] == expected["predictions"]
        assert answers["objective"] == expected["objective"]
        np.testing.assert_allclose(answers["scores"], expected["scores"], rtol=0, atol=1e-9)
    assert_same(advord.load(sample), advord.load(again))


@pytest.mark.parametrize(
    "sample", [sample for sample in SAMPLES if "columns" in sample.parent.name], ids=name_of
)
def test_the_command_line_predicts_as_it_did(tmp_path, sample):
    out = tmp_path / "out.csv"
    assert main(["predict", str(sample), str(sample.with_name("rows.csv")), f"--out={out}"]) == 0
    expected = pd.read_csv(sample.with_name("predicted.csv"))[sample.stem]
    np.testing.assert_array_equal(pd.read_csv(out)["prediction"], expected)


def test_the_current_format_has_a_sample_of_each_kind():
    samples = (FOLDER / f"v{FORMAT_VERSION}").glob("*.advord")
    tags = {kind.__struct_config__.tag for kind in subclasses(Estimator)}
    assert {unpacked(sample)["model"]["type"] for sample in samples} == {*tags, "pipeline", "table"}


def test_the_page_on_the_format_is_current():
    page = format_page.PAGE.read_text(encoding="utf-8")
    assert page == format_page.current_page(), "run: python -m tests.storage.format_page"


@pytest.mark.parametrize("version", ["v1", "v2"])
def test_an_old_model_keeps_the_defaults_of_its_day(version):
    ordinal = advord.load(FOLDER / version / "ordinal_linear.advord")
    assert ordinal.temperature == ordinal.temperature_ == 0
    assert ordinal.features == ordinal.features_ == "threshold"
    assert not hasattr(ordinal, "predict_proba")
    gaussian = advord.load(FOLDER / version / "gaussian_error.advord")
    assert gaussian.refit_intercept is False
    assert gaussian.kernel == "linear"


def test_an_old_search_keeps_its_results():
    sample = FOLDER / "v1" / "ordinal_search.advord"
    stored = unpacked(sample)["model"]["search"]
    search = advord.load(sample)
    assert stored["best_C"] == search.C_
    assert search.cv_results_["params"][1] == {"C": stored["Cs"][1], "gamma": stored["gammas"][1]}
    np.testing.assert_array_equal(search.cv_results_["split1_test_score"], stored["fold_scores"][1])


@pytest.fixture
def edit(tmp_path):
    """Save a model, change the file's fields with a function, and load it."""

    def edit(change):
        path = tmp_path / "model.advord"
        advord.save(
            advord.GaussianAUCClassifier(tol=0.01).fit(np.eye(4)[:, :2], [0, 1, 0, 1]), path
        )
        document = unpacked.__wrapped__(path)
        change(document["model"])
        pack(document, path)
        return advord.load(path)

    return edit


def test_a_parameter_or_field_that_a_file_lacks_takes_its_default(edit):
    model = edit(lambda fields: (fields["parameters"].pop("tol"), fields["model"].pop("n_iter")))
    assert model.tol == advord.GaussianAUCClassifier().tol
    assert model.__advord_model__().n_iter is GaussianModel.n_iter


def test_a_field_from_a_later_version_is_not_ignored(edit):
    with pytest.raises(ValueError, match="field 'bias', which may need a newer advord"):
        edit(lambda fields: fields["model"]["fit"].update(bias=1.0))


def test_a_message_gives_the_path_of_a_damaged_field(edit):
    with pytest.raises(ValueError, match=r"Expected `float`.* at `\$.model.fit.gradient_norm`"):
        edit(lambda fields: fields["model"]["fit"].update(gradient_norm="small"))


class Shape(Stored):
    pass


@dataclass
class Drawing:
    shapes: tuple[AnyOf[Shape], ...]


def test_a_subclass_needs_no_entry_in_the_loader():
    from_plain({"shapes": []}, Drawing)

    class Square(Shape, tag="square"):
        side: float

    (square,) = from_plain(to_plain(Drawing((Square(2.0),)), {}), Drawing).shapes
    assert type(square) is Square
    assert square.side == 2.0
