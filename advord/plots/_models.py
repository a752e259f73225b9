"""Find the estimator inside whatever wraps it."""

from collections.abc import Iterator
from typing import Any

from sklearn.frozen import FrozenEstimator
from sklearn.pipeline import Pipeline

from advord._storage.tables import TableModel


def layers(model: Any) -> Iterator[Any]:
    """``model``, and then what each pipeline, search, frozen model or table model holds."""
    yield model
    if isinstance(model, FrozenEstimator | TableModel):
        yield from layers(model.estimator)
    elif isinstance(model, Pipeline):
        yield from layers(model[-1])
    elif hasattr(model, "best_estimator_"):
        yield from layers(model.best_estimator_)


def estimator_with(attribute: str, model: Any, needs: str) -> Any:
    """The innermost layer that has ``attribute``. ``needs`` opens the error if there is none."""
    found = list(layers(model))
    for layer in reversed(found):
        if hasattr(layer, attribute):
            return layer
    raise ValueError(f"{needs}; this {type(found[-1]).__name__} is not one.")


def estimator_input(model: Any, X: Any) -> Any:
    """``X`` as the innermost estimator sees it."""
    for layer in layers(model):
        if isinstance(layer, TableModel):
            X = layer.transform(X)
        elif isinstance(layer, Pipeline) and len(layer) > 1:
            X = layer[:-1].transform(X)
    return X
