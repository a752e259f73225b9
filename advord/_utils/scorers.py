"""Make a scikit-learn scorer of a metric, on the scale that the model was given.

``make_scorer`` cannot do this, because it shows a metric the predictions and never the model.
"""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from typing import Any, Self

import numpy as np

from advord._utils.labels import as_labels, declared_scale, find_scale
from advord._utils.typing import Labels

# Where wrappers keep their model: fitted ones first, then the template that they clone.
_WRAPPED = ("best_estimator_", "estimator_", "calibrated_classifiers_", "estimator")


@dataclass(unsafe_hash=True, repr=False)
class Scorer:
    """``sign * metric(y, estimator.predict(X))``."""

    metric: Callable[..., float]
    sign: int
    weight_request: bool | str | None = field(default=None, compare=False)

    def __call__(self, estimator: Any, X: Any, y: Any, sample_weight: Any = None) -> float:
        answers, classes = self._answers(estimator, X, y)
        return self.sign * self.metric(y, answers, classes=classes, sample_weight=sample_weight)

    def set_score_request(self, *, sample_weight: bool | str | None) -> Self:
        """Say whether metadata routing passes ``sample_weight``, or under which other name."""
        from sklearn import get_config  # slow to import, and a prediction needs none of it

        if not get_config()["enable_metadata_routing"]:
            raise RuntimeError(
                "set_score_request needs sklearn.set_config(enable_metadata_routing=True)."
            )
        self._request(sample_weight)  # refuses a wrong value
        self.weight_request = sample_weight
        return self

    def get_metadata_routing(self) -> Any:
        """What this scorer asks of scikit-learn's metadata routing."""
        return self._request(self.weight_request)

    def __repr__(self) -> str:
        return f"<scorer of {'-' if self.sign < 0 else ''}{self.metric.__name__}>"

    def _answers(self, estimator: Any, X: Any, y: Any) -> tuple[Any, Labels | None]:
        """What the metric judges, and the scale."""
        return estimator.predict(X), _declared_levels(estimator)

    def _accept_sample_weight(self) -> bool:
        # Without routing, scikit-learn asks this of every scorer in a dict.
        return True

    def _request(self, alias: bool | str | None) -> Any:
        from sklearn.utils.metadata_routing import MetadataRequest

        request = MetadataRequest(owner=repr(self))
        request.score.add_request(param="sample_weight", alias=alias)
        return request


class CumulativeScorer(Scorer):
    """For a metric of cumulative probabilities, and any classifier that has ``predict_proba``."""

    def _answers(self, estimator: Any, X: Any, y: Any) -> tuple[Any, Labels | None]:
        known = np.asarray(estimator.classes_)
        scale = declared_scale(y, _declared_levels(estimator))
        scale = scale or find_scale(np.concatenate([known, as_labels(y)]))
        probabilities = estimator.predict_proba(X)
        by_level = np.zeros((len(probabilities), len(scale.levels)))
        by_level[:, scale.ranks(known)] = probabilities
        return by_level.cumsum(axis=1), scale.levels


def _declared_levels(estimator: Any) -> Labels | None:
    """The first declared scale, from the outside in, that holds all the estimator's classes.

    One that does not belongs to a model whose wrapper has recoded the labels.
    """
    known = set(np.asarray(getattr(estimator, "classes_", [])).tolist())
    scales = _scales_within(estimator)
    return next((levels for levels in scales if known <= set(levels.tolist())), None)


def _scales_within(estimator: Any) -> Iterator[Labels]:
    if hasattr(estimator, "__advord_model__") and hasattr(estimator, "levels_"):
        if (scale := estimator.__advord_model__().scale).declared:
            yield scale.levels
    elif hasattr(type(estimator), "__advord_model__"):
        if (classes := getattr(estimator, "classes", None)) is not None:
            yield as_labels(classes, "classes")
    elif hasattr(estimator, "steps"):
        yield from _scales_within(estimator.steps[-1][1])
    elif name := next((name for name in _WRAPPED if hasattr(estimator, name)), None):
        inner = getattr(estimator, name)
        yield from _scales_within(inner[0] if isinstance(inner, list) else inner)
