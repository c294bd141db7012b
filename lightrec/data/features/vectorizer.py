"""A table's columns as one sparse row for each id. Each cell gives a block of length 1, or of zeros if it is empty."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cache
from importlib.metadata import version
from typing import Any

import numpy as np
import polars as pl
import torch
from torch import Tensor

from lightrec.data.features import kinds
from lightrec.data.features.kinds import Kind
from lightrec.data.io.roles import place_of
from lightrec.data.io.types import as_text, typed
from lightrec.errors import LightrecError, require
from lightrec.ops import SparseMatrix
from lightrec.support.extras import require_extra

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
        """Learn a column's terms, bins or mean from its cells. Return None if no term is left."""
        column = cls(cells.name, kind, model=text_model if kind == "text" else None)
        if column._is_dense:
            dim = None
            if kind == "vector":
                lists = typed(cells, "vector")
                cells = lists.filter(lists.list.len() == (dim := kinds.usual_length(lists)))
            known = column._vectors(cells.drop_nulls().head(2048), dim)
            return replace(column, values=torch.from_numpy(known[known.any(1)].mean(0)))
        if kind == "number":
            spelling = str(kinds.spelling_of(cells))
            edges = np.quantile(typed(cells, "number", spelling).drop_nulls().to_numpy(), np.arange(1, _BINS) / _BINS)
            column = replace(column, edges=torch.from_numpy(edges), spelling=spelling)
        tfidf = column._tfidf(min_df=1 + (len(cells) >= _ROWS_FOR_PRUNING), max_features=_MOST_TERMS)
        try:
            tfidf.fit(column._documents(cells))
        except ValueError:
            return None
        return replace(column, terms=tfidf.get_feature_names_out().tolist(), values=torch.from_numpy(tfidf.idf_))

    def block(self, cells: pl.Series) -> Any:
        """Return the features of these cells as a SciPy matrix, (cells, width)."""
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
        """Return each cell's text, or for the other kinds, its terms."""
        if self.kind == "text":
            return kinds.as_prose(cells).fill_null("").to_list()
        if self.edges is not None:  # near numbers share the coarse bin, and nearer ones the fine one too
            numbers = typed(cells, "number", self.spelling).to_numpy()
            bins = np.where(np.isnan(numbers), -1, np.searchsorted(self.edges.numpy(), numbers)).tolist()
            return [[f"fine {place}", f"coarse {place // _FINE_PER_COARSE}"] if place >= 0 else [] for place in bins]
        terms = typed(cells, "tags").to_list() if self.kind == "tags" else [[cell] for cell in as_text(cells)]
        return [[term.casefold() for term in cell or () if term] for cell in terms]

    def _vectors(self, cells: pl.Series, dim: int | None) -> np.ndarray:
        """Return each cell's vector, or zeros if it is empty or has another length: (cells, dim)."""
        if self.model is not None:
            is_filled, texts = cells.is_not_null().to_numpy(), kinds.as_prose(cells.drop_nulls()).to_list()
            filled = (
                _sentence_model(self.model).encode(texts, show_progress_bar=False) if texts else np.zeros((0, dim or 0))
            )
        else:
            lists = typed(cells, "vector")
            assert dim is not None
            is_filled = (lists.list.len() == dim).fill_null(False).to_numpy()
            filled = lists.filter(is_filled).list.to_array(dim).to_numpy()
        vectors = np.zeros((len(cells), filled.shape[1]), np.float32)
        vectors[is_filled] = np.nan_to_num(filled, posinf=0, neginf=0)
        return vectors


def cells_for(columns: Sequence[Column], table: pl.DataFrame) -> list[pl.Series | None]:
    """Return the table's cells for each column, or None where the table lacks it."""
    table = kinds.with_vectors_joined(table)
    places = (place_of([column.name], table.columns) for column in columns)
    return [None if place is None else table.to_series(place) for place in places]


def blocks_of(columns: Sequence[Column], table: pl.DataFrame) -> list[Any]:
    """Return a SciPy matrix for each column, (rows, width). One that the table lacks counts as empty."""
    from scipy.sparse import csr_matrix

    return [
        column.block(cells) if cells is not None and cells.count() else csr_matrix((len(table), column.width))
        for column, cells in zip(columns, cells_for(columns, table), strict=True)
    ]


def filled_from(earlier: SparseMatrix, blocks: Sequence[Any]) -> list[Any]:
    """Give each cell without features those that it had `earlier`, (rows, features)."""
    from scipy.sparse import csr_matrix

    known = csr_matrix(
        tuple(of.cpu().numpy() for of in (earlier.values, earlier.columns, earlier.offsets)), earlier.shape
    )
    ends = np.cumsum([block.shape[1] for block in blocks])
    return [
        block + known[:, end - block.shape[1] : end].multiply(block.getnnz(axis=1)[:, None] == 0)
        for block, end in zip(blocks, ends, strict=True)
    ]


def side_by_side(blocks: Sequence[Any]) -> SparseMatrix:
    """Join the columns' blocks into one matrix, (rows, features)."""
    from scipy.sparse import hstack

    matrix = hstack(blocks, format="csr", dtype=np.float32)
    offsets, places, values = map(torch.from_numpy, (matrix.indptr, matrix.indices, matrix.data))
    return SparseMatrix(offsets, places, values, matrix.shape[1])


@cache
def _sentence_model(name: str) -> Any:
    require_extra("text", "data.text_model")
    is_safe = int(version("sentence-transformers").partition(".")[0]) >= 6  # earlier ones run a local model's code
    require(is_safe, "data.text_model needs a newer package: pip install 'sentence-transformers>=6'")
    from sentence_transformers import SentenceTransformer

    try:
        return SentenceTransformer(name, device="cpu", trust_remote_code=False)
    except (OSError, ValueError) as error:
        raise LightrecError(f"The text model {name} cannot be loaded: {str(error).splitlines()[0]}") from error
