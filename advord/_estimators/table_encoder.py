"""The command line's preprocessing, as a scikit-learn transformer."""

from dataclasses import dataclass
from typing import Any, Self

import numpy as np
from scipy import sparse
from sklearn import get_config
from sklearn.base import BaseEstimator, TransformerMixin
from sklearn.utils import Tags
from sklearn.utils.validation import check_is_fitted

from advord._io.encoder import Encoder
from advord._io.features import select_features
from advord._io.header import column_names
from advord._io.options import ReadOptions
from advord._io.preprocessing import Preprocessing
from advord._io.python_input import as_frame, is_frame, prediction_block, training_block
from advord._io.table_model import stacked
from advord._utils.typing import Labels, Matrix
from advord._utils.validation import check_sample_weight, refuse_dask, unchanged_on_failure


@dataclass(eq=False, repr=False, kw_only=True)
class TableEncoder(TransformerMixin, BaseEstimator):
    """Turn a raw table into a matrix, as ``advord fit`` does.

    A blank among numbers takes their median, and the column is then standardised. Text, booleans
    and categoricals are one-hot encoded after the numbers, with blanks as a category of their own;
    spellings that differ only in case or spacing are one category. A column that is constant or
    blank is left out. With many categories the matrix is sparse, unless the output is a frame.

    ``advord.save`` takes a pipeline of it before one of advord's estimators.

    Parameters
    ----------
    categorical : list, optional
        Columns, by name or position, whose numbers are codes with no order.

    Attributes
    ----------
    n_features_in_ : int
    feature_names_in_ : array of shape (d,)
        If the columns' names are all text. A later frame's columns are then found by name.

    References
    ----------
    scikit-learn's ``SimpleImputer``, ``StandardScaler`` and ``OneHotEncoder``, which it combines.

    Examples
    --------
    >>> import pandas as pd
    >>> from advord import TableEncoder
    >>> shops = ["east", "west", "East", None, "west"]
    >>> X = pd.DataFrame({"hours": [1, None, 1, 5, 5], "shop": shops})
    >>> encoder = TableEncoder().fit(X)
    >>> encoder.get_feature_names_out().tolist()
    ['hours', 'shop=(empty)', 'shop=east', 'shop=west']
    >>> encoder.transform(X.head(2)).round(2).tolist()
    [[-1.12, 0.0, 1.0, 0.0], [0.0, 0.0, 0.0, 1.0]]
    """

    categorical: Any = None

    def fit(self, X: Any, y: Any = None, sample_weight: Any = None) -> Self:
        """Learn each column's type, and its statistics or categories.

        Parameters
        ----------
        X : pandas or polars data frame, or array of shape (n, d)
        y : ignored
        sample_weight : array of shape (n,), optional
            How many times each row counts.

        Returns
        -------
        self
        """
        refuse_dask(self, X, sample_weight)
        has_names = is_frame(X) and all(isinstance(label, str) for label in X.columns)
        frame = as_frame(X)
        if not has_names:
            frame = frame.set_axis([f"x{place}" for place in range(frame.shape[1])], axis=1)
        _refuse_containers(frame)
        if len(frame) == 1:
            raise ValueError("X has only 1 sample, so every column is constant.")
        weights = check_sample_weight(sample_weight, len(frame))
        block = training_block(frame, self.categorical).take(weights > 0)
        encoder = Encoder.learn(select_features(block, None, {}).features, weights[weights > 0])
        with unchanged_on_failure(self):
            self._model = Preprocessing(encoder, list(block.columns), block.provenance.dialect)
            self.n_features_in_ = frame.shape[1]
            self.__dict__.pop("feature_names_in_", None)
            if has_names:
                self.feature_names_in_ = np.array(list(X.columns), dtype=object)
        return self

    def transform(self, X: Any) -> Matrix:
        """Encode rows. An unseen category gets a warning, and zeros in all its column's places.

        Parameters
        ----------
        X : data frame or array of shape (n, d)

        Returns
        -------
        array or sparse array with a column for each of ``get_feature_names_out()``
        """
        steps, by_name = self.__advord_model__(), hasattr(self, "feature_names_in_")
        refuse_dask(self, X)
        options, names = steps.read_options(ReadOptions()), steps.by_position or []
        block = prediction_block(X, options, names, by_name, type(self).__name__)
        matrix = stacked(steps.estimator_inputs([block]))
        is_framed = vars(self).get("_output", get_config()["transform_output"]) != "default"
        return matrix.toarray() if is_framed and sparse.issparse(matrix) else matrix

    def get_feature_names_out(self, input_features: Any = None) -> Labels:
        """The names of the output's columns: a number column's own, or ``column=category``.

        Parameters
        ----------
        input_features : list of str, optional
            Names for the columns of an array. After a fit on a frame they must be its names.

        Returns
        -------
        array of str
        """
        steps = self.__advord_model__()
        if input_features is not None:
            given = list(input_features)
            if given != list(getattr(self, "feature_names_in_", given)):
                raise ValueError("input_features is not equal to feature_names_in_.")
            if len(given) != self.n_features_in_:
                raise ValueError(
                    "input_features should have length equal to the number of features "
                    f"({self.n_features_in_}); got {len(given)}."
                )
            names = column_names(given, "input_features")
            steps = steps.renamed(dict(zip(steps.by_position or [], names, strict=True)))
        return np.array(steps.names, dtype=object)

    def set_output(self, *, transform: str | None = None) -> Self:
        """Choose the type of the output.

        Parameters
        ----------
        transform : {"default", "pandas", "polars"}, optional

        Returns
        -------
        self
        """
        if transform is not None:  # scikit-learn keeps it privately, and frames no sparse matrix
            self._output = transform
        return super().set_output(transform=transform)

    def __advord_model__(self) -> Preprocessing:
        check_is_fitted(self)
        return self._model

    def __sklearn_clone__(self) -> Self:
        return super().__sklearn_clone__().set_output(transform=vars(self).get("_output"))

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = True
        return tags


def _refuse_containers(frame: Any) -> None:
    """A list or a dict in a cell would become a category that is named by its spelling."""
    for label, dtype in zip(frame.columns, frame.dtypes, strict=True):
        for kind in set(map(type, frame[label])) if str(dtype) == "object" else ():
            if issubclass(kind, dict | list | set | np.ndarray):
                raise TypeError(
                    f"Column {label!r} holds a {kind.__name__}, but each cell of the argument must "
                    "be a string, a number or blank."
                )
