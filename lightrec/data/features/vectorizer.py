"""A table's columns as one sparse row for each id. Each cell gives a block of length 1, or of zeros if it is empty."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cache
from typing import Any

import numpy as np
import polars as pl
import torch
from torch import Tensor

from lightrec.data.features import kinds
from lightrec.data.features.kinds import Kind
from lightrec.data.io.cells import as_text
from lightrec.data.io.columns import place_of
from lightrec.errors import LightrecError, require
from lightrec.ops import SparseMatrix

_MOST_TERMS = 2**17  # of one column
_BINS, _FINE_PER_COARSE = 16, 4
_ROWS_FOR_PRUNING = 500  # from which a term that one row alone has is dropped


@dataclass(frozen=True)
class Column:
    """How one column is vectorised. It holds plain values and tensors only.

    Attributes:
        terms: The categories, tags, words or bins, if it is no vector.
        values: Each term's weight, or the mean vector.
        edges: Between a number's bins.
        model: The sentence model that turns its text into vectors, if one does.
        spelling: How its numbers or dates are read. A few new rows could not tell.
    """

    name: str
    kind: Kind
    terms: Sequence[str] = ()
    values: Tensor | None = None
    edges: Tensor | None = None
    model: str | None = None
    spelling: str = ""

    @classmethod
    def fitted(cls, cells: pl.Series, kind: Kind, text_model: str | None) -> Column | None:
        """None if no term is left."""
        column = cls(cells.name, kind, model=text_model if kind == "text" else None)
        if column._is_dense:
            known = column._vectors(cells.drop_nulls().head(2048), None)
            return replace(column, values=torch.from_numpy(known[known.any(1)].mean(0)))
        if kind == "number":
            spelling = str(kinds.spelling_of(cells))
            edges = np.quantile(kinds.numbers(cells, spelling).drop_nulls().to_numpy(), np.arange(1, _BINS) / _BINS)
            column = replace(column, edges=torch.from_numpy(edges), spelling=spelling)
        tfidf = column._tfidf(min_df=1 + (len(cells) >= _ROWS_FOR_PRUNING), max_features=_MOST_TERMS)
        try:
            tfidf.fit(column._documents(cells))
        except ValueError:
            return None
        return replace(column, terms=tfidf.get_feature_names_out().tolist(), values=torch.from_numpy(tfidf.idf_))

    def block(self, cells: pl.Series) -> Any:
        """A SciPy matrix, (cells, width)."""
        from scipy.sparse import csr_matrix
        from sklearn.preprocessing import normalize

        assert self.values is not None
        if self._is_dense:
            vectors = self._vectors(cells, len(self.values))
            return csr_matrix(normalize(vectors - self.values.numpy() * vectors.any(1, keepdims=True)))
        tfidf = self._tfidf(vocabulary=self.terms)
        tfidf.idf_ = self.values.numpy()
        return tfidf.transform(self._documents(cells))

    @property
    def width(self) -> int:
        return 0 if self.values is None else len(self.values)

    @property
    def _is_dense(self) -> bool:
        return self.kind == "vector" or self.model is not None

    def _tfidf(self, **settings: Any) -> Any:
        from sklearn.feature_extraction.text import TfidfVectorizer  # slow to import

        words = {"strip_accents": "unicode"} if self.kind == "text" else {"analyzer": list}
        return TfidfVectorizer(sublinear_tf=True, dtype=np.float32, **words, **settings)

    def _documents(self, cells: pl.Series) -> list[Any]:
        """Texts, or else each cell's terms."""
        if self.kind == "text":
            return as_text(cells).fill_null("").to_list()
        if self.edges is not None:  # near numbers share the coarse bin, and nearer ones the fine one too
            numbers = kinds.numbers(cells, self.spelling).to_numpy()
            bins = np.where(np.isnan(numbers), -1, np.searchsorted(self.edges.numpy(), numbers)).tolist()
            return [[f"fine {place}", f"coarse {place // _FINE_PER_COARSE}"] if place >= 0 else [] for place in bins]
        terms = kinds.tags(cells).to_list() if self.kind == "tags" else [[cell] for cell in as_text(cells)]
        return [[term.casefold() for term in cell or () if term] for cell in terms]

    def _vectors(self, cells: pl.Series, dim: int | None) -> np.ndarray:
        """Zeros for an empty cell: (cells, dim)."""
        if self.model is not None:
            is_filled, texts = cells.is_not_null().to_numpy(), as_text(cells.drop_nulls()).to_list()
            filled = (
                _sentence_model(self.model).encode(texts, show_progress_bar=False) if texts else np.zeros((0, dim or 0))
            )
        else:
            lists = kinds.vectors(cells)
            lengths = lists.list.len().fill_null(0).to_numpy()
            is_filled, dim = lengths > 0, dim or lengths.max()
            require((lengths[is_filled] == dim).all(), f"Not all vectors in the column {self.name} have {dim} numbers.")
            filled = lists.filter(is_filled).list.to_array(dim).to_numpy()
        vectors = np.zeros((len(cells), filled.shape[1]), np.float32)
        vectors[is_filled] = np.nan_to_num(filled, posinf=0, neginf=0)
        return vectors


def vectorised(columns: Sequence[Column], table: pl.DataFrame) -> SparseMatrix:
    """(rows, features). A column that the table lacks counts as empty."""
    from scipy.sparse import csr_matrix, hstack

    table, blocks = kinds.with_vectors_joined(table), []
    for column in columns:
        place = place_of([column.name], table.columns) if column.name not in table else table.columns.index(column.name)
        has_cells = place is not None and table.to_series(place).count()
        blocks.append(
            column.block(table.to_series(place or 0)) if has_cells else csr_matrix((len(table), column.width))
        )
    matrix = hstack(blocks, format="csr", dtype=np.float32)
    offsets, places, values = map(torch.from_numpy, (matrix.indptr, matrix.indices, matrix.data))
    return SparseMatrix(offsets, places, values, matrix.shape[1])


@cache
def _sentence_model(name: str) -> Any:
    try:
        from sentence_transformers import SentenceTransformer
    except ImportError:
        raise LightrecError("data.text_model needs the extra `text`: pip install 'lightrec[text]'") from None
    try:
        return SentenceTransformer(name, device="cpu", trust_remote_code=False)
    except (OSError, ValueError) as error:
        raise LightrecError(f"The text model {name} cannot be loaded: {str(error).splitlines()[0]}") from error
