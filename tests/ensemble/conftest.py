import pytest

from advord import AutoOrdinalClassifier
from tests.ensemble.tables import LEVELS, raw_table


@pytest.fixture(scope="session")
def fitted():
    return AutoOrdinalClassifier(classes=LEVELS).fit(*raw_table(240))
