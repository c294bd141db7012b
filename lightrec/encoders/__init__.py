"""Encoders: from the graph to user and item vectors, or straight to a ranker."""

from lightrec.encoders.base import Encoder, TableEncoder
from lightrec.encoders.blend import Blend
from lightrec.encoders.closed_form import ClosedForm
from lightrec.encoders.dgcf import DGCF
from lightrec.encoders.ease import EASE
from lightrec.encoders.gnn import GNN
from lightrec.encoders.knn import ItemKNN, UserKNN
from lightrec.encoders.lightgcn import LightGCN
from lightrec.encoders.mf import MF
from lightrec.encoders.ngcf import NGCF
from lightrec.encoders.popular import Popular
from lightrec.encoders.rp3beta import RP3beta
from lightrec.encoders.sgl import SGL
from lightrec.encoders.spectral import GFCF, ChebyCF

__all__ = [
    "DGCF",
    "EASE",
    "GFCF",
    "GNN",
    "MF",
    "NGCF",
    "SGL",
    "Blend",
    "ChebyCF",
    "ClosedForm",
    "Encoder",
    "ItemKNN",
    "LightGCN",
    "Popular",
    "RP3beta",
    "TableEncoder",
    "UserKNN",
]
