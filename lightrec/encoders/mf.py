from lightrec.embeddings import Embeddings
from lightrec.encoders.base import TableEncoder


class MF(TableEncoder):
    """Matrix factorisation: a free vector for each user and item (Rendle et al., 2009)."""

    keeps_columns_apart = True

    def forward(self) -> Embeddings:
        return Embeddings(self.table, self.graph.num_users)
