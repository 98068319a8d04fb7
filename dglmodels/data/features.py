"""From a data set's columns or text to a model's input, in a way that can be repeated on new nodes."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import scipy.sparse as sp

from dglmodels.data.graph import GraphData
from dglmodels.data.scaling import Matrix, Scaling, dense_matrix
from dglmodels.errors import DataError

SPARSE_BELOW = 0.2
VOCABULARY = 4096


@dataclass(frozen=True, kw_only=True)
class FeatureRecipe(Scaling):
    """Which columns or words make the features, and how they are scaled."""

    width: int
    columns: Sequence[str] = ()
    vocabulary: Sequence[str] = ()
    idf: Sequence[float] = ()

    def apply(self, data: GraphData) -> Matrix:
        """The input for any graph with the same columns, or with text."""
        if self.vocabulary:
            if data.texts is None:
                raise DataError("the model reads TF-IDF of the nodes' text, and this graph has no text column")
            vectorizer = _vectorizer(vocabulary=self.vocabulary)
            vectorizer.idf_ = np.array(self.idf)
            return self.scale(compact(vectorizer.transform(data.texts)))
        x = data.x
        if x is not None and self.columns and data.feature_names:
            names = [name.casefold() for name in data.feature_names]
            missing = [name for name in self.columns if name.casefold() not in names]
            if missing:
                raise DataError(f"the model reads the feature columns {missing[:5]}, which this graph lacks")
            x = x[:, [names.index(name.casefold()) for name in self.columns]]
        if x is None or x.shape[1] != self.width:
            raise DataError(
                f"the model reads {self.width} features, and this graph has {0 if x is None else x.shape[1]}"
            )
        return self.scale(compact(x))


def raw_features(source: object, data: GraphData) -> tuple[Matrix, FeatureRecipe]:
    """The data's own features, or else TF-IDF of its text."""
    if data.x is not None:
        return compact(data.x), FeatureRecipe(width=data.x.shape[1], columns=data.feature_names)
    if data.texts is None:
        raise DataError(f"{source}: the nodes have neither numeric features nor text")
    try:
        counted = _vectorizer(min_df=2, stop_words="english").fit(data.texts)
    except ValueError as error:
        raise DataError(f"{source}: no word occurs in the text of two nodes, so there are no features") from error
    # The commonest words, with ties going by the alphabet: scikit-learn's own cut breaks them by processor.
    keep = np.sort(np.argsort(counted.idf_, kind="stable")[:VOCABULARY])
    recipe = FeatureRecipe(
        width=len(keep), vocabulary=counted.get_feature_names_out()[keep].tolist(), idf=counted.idf_[keep].tolist()
    )
    return recipe.apply(data), recipe


def compact(x: Matrix) -> Matrix:
    """Sparse where that is faster."""
    filled = np.count_nonzero(x) if isinstance(x, np.ndarray) else x.nnz
    if filled < SPARSE_BELOW * x.shape[0] * x.shape[1]:
        return sp.csr_array(x, dtype=np.float32)
    return dense_matrix(x)


def _vectorizer(**options: Any) -> Any:
    from sklearn.feature_extraction.text import TfidfVectorizer

    return TfidfVectorizer(sublinear_tf=True, dtype=np.float32, **options)
