import numpy as np
import pytest
from sklearn.model_selection import StratifiedKFold, cross_val_score

from advord import GaussianAUCClassifier, GaussianErrorClassifier
from advord._experiments.slides import read_real_set
from tests.data import data_folder


@pytest.mark.filterwarnings("ignore::advord.exceptions.DegenerateModelWarning")
def test_the_defaults_on_seventeen_unscaled_sets():
    folder = data_folder("binary")
    sets = [read_real_set(path.name.split(".")[0], folder) for path in folder.glob("*.libsvm.gz")]
    assert len(sets) == 17
    folds = StratifiedKFold(5, shuffle=True, random_state=0)
    for model, target in [(GaussianAUCClassifier(), 0.867), (GaussianErrorClassifier(), 0.881)]:
        assert np.mean([cross_val_score(model, s.X, s.y, cv=folds) for s in sets]) >= target
