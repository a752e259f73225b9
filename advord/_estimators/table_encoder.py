"""From a raw table to a matrix, as a scikit-learn transformer."""

from dataclasses import dataclass
from typing import Any, Self

import numpy as np
from scipy import sparse
from sklearn import get_config
from sklearn.base import TransformerMixin
from sklearn.utils import Tags

from advord._columns.cells import Frame
from advord._columns.encoder import LINEAR, Encoder, Preprocessing
from advord._columns.schema import Schema, Values
from advord._estimators.base import ModelWrapper
from advord._utils.typing import Labels, Matrix
from advord._utils.validation import check_sample_weight, refuse_dask


@dataclass(eq=False, repr=False, kw_only=True)
class TableEncoder(TransformerMixin, ModelWrapper):
    """Turn a raw table into a matrix, as ``advord fit`` does.

    Numbers come first: a blank takes the median, and the column is standardised. Categories and
    booleans are one-hot encoded, with blanks as a category of their own. Dates give a trend and
    their cycles, and free text gives TF-IDF weights of words and word pairs. A column that is
    constant, blank or different in every row is left out. With free text or many categories the
    matrix is sparse, unless the output is a frame.

    ``advord.save`` takes a pipeline of it before one of advord's estimators.

    Parameters
    ----------
    categorical : list, optional
        Columns, by name or position, whose values are categories with no order.
    numeric : list, optional
        Columns of numbers, even if they look like ids.
    text : list, optional
        Columns of free text.

    Attributes
    ----------
    kinds_ : dict
        Each column's kind by its name, such as "numeric", "datetime" or "left out".
    n_features_in_ : int
    feature_names_in_ : array of shape (d,)
        If the columns' names are all text. A later frame's columns are then found by name.

    References
    ----------
    scikit-learn's ``SimpleImputer``, ``StandardScaler``, ``OneHotEncoder`` and
    ``TfidfVectorizer``, whose work it combines.

    Examples
    --------
    >>> import pandas as pd
    >>> from advord import TableEncoder
    >>> shops = ["east", "west", "east", None, "west"]
    >>> X = pd.DataFrame({"hours": [1, None, 1, 5, 5], "shop": shops})
    >>> encoder = TableEncoder().fit(X)
    >>> encoder.get_feature_names_out().tolist()
    ['hours', 'shop=(empty)', 'shop=east', 'shop=west']
    >>> encoder.transform(X.head(2)).round(2).tolist()
    [[-1.12, 0.0, 1.0, 0.0], [0.0, 0.0, 0.0, 1.0]]
    """

    categorical: Any = None
    numeric: Any = None
    text: Any = None

    @property
    def kinds_(self) -> dict[str, str]:
        return {column.name: column.kind for column in self.__advord_model__().schema.columns}

    def fit(self, X: Any, y: Any = None, sample_weight: Any = None) -> Self:
        """Learn each column's kind, and its statistics, categories or vocabulary.

        Parameters
        ----------
        X : data frame, records, or matrix of shape (n, d)
        y : ignored
        sample_weight : array of shape (n,), optional
            How much each row counts in the statistics. A row of weight 0 is ignored.

        Returns
        -------
        self
        """
        self._fit(X, sample_weight)
        return self

    def fit_transform(self, X: Any, y: Any = None, sample_weight: Any = None) -> Matrix:
        """``fit`` and ``transform``, with each column parsed once.

        Parameters
        ----------
        X : data frame, records, or matrix of shape (n, d)
        y : ignored
        sample_weight : array of shape (n,), optional

        Returns
        -------
        array or sparse array with a column for each of ``get_feature_names_out()``
        """
        values = self._fit(X, sample_weight)
        has_every_row = sample_weight is None or len(values) == np.size(sample_weight)
        return self._encode(values if has_every_row else X)

    def transform(self, X: Any) -> Matrix:
        """Encode rows. An unseen category has zeros in all its column's coordinates.

        Parameters
        ----------
        X : data frame, records, or matrix of shape (n, d)

        Returns
        -------
        array or sparse array with a column for each of ``get_feature_names_out()``
        """
        refuse_dask(self, X)
        return self._encode(X)

    def get_feature_names_out(self, input_features: Any = None) -> Labels:
        """The output's columns: a number column's name, ``column=category`` or ``column=word``.

        Parameters
        ----------
        input_features : list of str, optional
            Names for the columns of an array. After a fit on a frame they must be its names.

        Returns
        -------
        array of str
        """
        model = self.__advord_model__()
        schema = model.schema
        if input_features is not None:
            given = list(input_features)
            if given != list(getattr(self, "feature_names_in_", given)):
                raise ValueError("input_features is not equal to feature_names_in_.")
            if len(given) != self.n_features_in_:
                raise ValueError(
                    "input_features should have length equal to the number of features "
                    f"({self.n_features_in_}); got {len(given)}."
                )
            schema = schema.renamed([str(name) for name in given])
        return np.array(model.encoder.feature_names(schema), dtype=object)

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

    def __sklearn_clone__(self) -> Self:
        return super().__sklearn_clone__().set_output(transform=vars(self).get("_output"))

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = True
        tags.input_tags.sparse = True
        return tags

    def _fit(self, X: Any, sample_weight: Any) -> Values:
        """Returns the rows of positive weight."""
        refuse_dask(self, X, sample_weight)
        frame = Frame(X)
        weights = check_sample_weight(sample_weight, frame.n_rows)
        is_kept = weights > 0
        values = Schema.infer_and_read(
            frame.native if is_kept.all() else frame.take(np.flatnonzero(is_kept)),
            categorical=self.categorical,
            numeric=self.numeric,
            text=self.text,
        )
        schema = values.schema
        schema.warn_of_left_out(even_constants=False)
        self._model = Preprocessing(schema, Encoder.learn(schema, values, weights[is_kept], LINEAR))
        self.n_features_in_ = len(schema.columns)
        self.__dict__.pop("feature_names_in_", None)
        if schema.by_name:
            self.feature_names_in_ = np.array(schema.names, dtype=object)
        return values

    def _encode(self, X: Any) -> Matrix:
        matrix = self.__advord_model__().transform(X, owner=type(self).__name__)
        is_framed = vars(self).get("_output", get_config()["transform_output"]) != "default"
        return matrix.toarray() if is_framed and sparse.issparse(matrix) else matrix
