"""From a data set's columns, text or edges to a model's input, in a way that can be repeated on new nodes."""

from __future__ import annotations

from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np
import scipy.sparse as sp

from dglmodels.data.graph import GraphData
from dglmodels.data.scaling import SPARSE_BELOW, Matrix, Scaling, dense_matrix
from dglmodels.data.structural import structural_features
from dglmodels.errors import DataError

VOCABULARY = 4096
MOST_CATEGORY_VALUES = 1000


@dataclass(frozen=True, kw_only=True)
class FeatureRecipe(Scaling):
    """The features are these parts, side by side and in this order, and then scaled."""

    width: int
    """Of all parts together."""
    columns: Sequence[str] = ()
    """The names of the numeric features, where they have any."""
    categories: Mapping[str, Sequence[str]] = field(default_factory=dict)
    """For each column of categories, the values that have a 0/1 feature."""
    listed: int = 0
    """How many come from a file of their own."""
    vocabulary: Sequence[str] = ()
    idf: Sequence[float] = ()
    structural: bool = False

    @property
    def numeric_width(self) -> int:
        others = sum(map(len, self.categories.values())) + self.listed + len(self.vocabulary)
        return 0 if self.structural else self.width - others

    def apply(self, data: GraphData) -> Matrix:
        """The input for any graph with the same columns, or with text."""
        return self.scale(self.unscaled(data))

    def unscaled(self, data: GraphData) -> Matrix:
        if self.structural:
            return structural_features(data)
        parts = [_one_hot(name, values, data) for name, values in self.categories.items()]
        if self.listed:
            parts.append(self._listed(data))
        if self.vocabulary:
            parts.append(self._tf_idf(data))
        if self.numeric_width:
            parts.insert(0, self._numeric(data, self.numeric_width))
        return compact(parts[0] if len(parts) == 1 else sp.hstack([sp.csr_array(part) for part in parts], "csr"))

    def _numeric(self, data: GraphData, width: int) -> Matrix:
        x = data.x
        if x is not None and self.columns and data.feature_names:
            names = [name.casefold() for name in data.feature_names]
            if missing := [name for name in self.columns if name.casefold() not in names]:
                raise DataError(f"the model reads the feature columns {missing[:5]}, which this graph lacks")
            x = x[:, [names.index(name.casefold()) for name in self.columns]]
        if x is None or x.shape[1] != width:
            raise DataError(f"the model reads {width} features, and this graph has {0 if x is None else x.shape[1]}")
        return x

    def _listed(self, data: GraphData) -> Matrix:
        if data.listed is None:
            raise DataError("the model reads features from a file of their own. Name it: --column features_file=FILE")
        matrix = data.listed.copy()
        matrix.resize((data.nodes, self.listed))  # an index that training never saw has no weights
        return matrix

    def _tf_idf(self, data: GraphData) -> Matrix:
        if data.texts is None:
            raise DataError("the model reads TF-IDF of the nodes' text, and this graph has no text column")
        vectorizer = _vectorizer(vocabulary=self.vocabulary)
        vectorizer.idf_ = np.array(self.idf)
        return vectorizer.transform(data.texts)


def raw_features(source: object, data: GraphData) -> tuple[Matrix, FeatureRecipe]:
    """The data's numbers or, without any, TF-IDF of its text; and its categories. With none of these, its structure."""
    has_numbers = data.x is not None or data.listed is not None
    if not (has_numbers or data.categories or data.texts is not None):
        x = structural_features(data)
        return x, FeatureRecipe(width=x.shape[1], structural=True)
    vocabulary, idf = ([], []) if has_numbers or data.texts is None else _commonest_words(source, data.texts)
    categories = {name: _commonest_values(values) for name, values in data.categories.items()}
    listed = 0 if data.listed is None else data.listed.shape[1]
    numeric = 0 if data.x is None else data.x.shape[1]
    recipe = FeatureRecipe(
        width=numeric + sum(map(len, categories.values())) + listed + len(vocabulary),
        columns=data.feature_names,
        categories=categories,
        listed=listed,
        vocabulary=vocabulary,
        idf=idf,
    )
    return recipe.unscaled(data), recipe


def has_units(x: Matrix, recipe: FeatureRecipe) -> bool:
    """Words and categories have none. Nor have 0s and 1s, or rows that have been scaled to a sum or a length of 1."""
    if recipe.vocabulary or np.isin(x.data if sp.issparse(x) else x, (0, 1)).all():
        return False
    sums, lengths = abs(x).sum(1), (x * x).sum(1)
    return not any(np.allclose(sizes[sizes != 0], 1, atol=1e-3) for sizes in (sums, lengths))


def compact(x: Matrix) -> Matrix:
    """Sparse where that is faster."""
    filled = x.nnz if sp.issparse(x) else np.count_nonzero(x)
    if filled < SPARSE_BELOW * x.shape[0] * x.shape[1]:
        return sp.csr_array(x, dtype=np.float32)
    return dense_matrix(x)


def _commonest_values(values: Sequence[str]) -> list[str]:
    counts = Counter(filter(None, values))
    return sorted(sorted(counts, key=lambda value: (-counts[value], value))[:MOST_CATEGORY_VALUES])


def _one_hot(name: str, known: Sequence[str], data: GraphData) -> Matrix:
    """An empty value, or one that training never saw, is all zeros."""
    by_name = {column.casefold(): values for column, values in data.categories.items()}
    if name.casefold() not in by_name:
        raise DataError(f"the model reads the categories in the column {name!r}, which this graph lacks")
    numbers = {value: number for number, value in enumerate(known)}
    columns = np.array([numbers.get(value, -1) for value in by_name[name.casefold()]])
    rows = np.flatnonzero(columns >= 0)
    return sp.csr_array((np.ones(len(rows), np.float32), (rows, columns[rows])), shape=(data.nodes, len(known)))


def _commonest_words(source: object, texts: Sequence[str]) -> tuple[list[str], list[float]]:
    """With their inverse document frequencies."""
    try:
        counted = _vectorizer(min_df=2, stop_words="english").fit(texts)
    except ValueError as error:
        raise DataError(f"{source}: no word occurs in the text of two nodes, so there are no features") from error
    # Ties go by the alphabet: scikit-learn's own cut breaks them by processor.
    keep = np.sort(np.argsort(counted.idf_, kind="stable")[:VOCABULARY])
    return counted.get_feature_names_out()[keep].tolist(), counted.idf_[keep].tolist()


def _vectorizer(**options: Any) -> Any:
    from sklearn.feature_extraction.text import TfidfVectorizer

    return TfidfVectorizer(sublinear_tf=True, dtype=np.float32, **options)
