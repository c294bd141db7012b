"""Encoders: from the graph to user and item vectors, or straight to a ranker."""

from lightrec.encoders.base import Encoder, TableEncoder
from lightrec.encoders.blend import Blend
from lightrec.encoders.closed_form.base import ClosedForm
from lightrec.encoders.closed_form.baselines import BuyAgain, Trending
from lightrec.encoders.closed_form.content import Content
from lightrec.encoders.closed_form.ease import EASE
from lightrec.encoders.closed_form.knn import ItemKNN, UserKNN
from lightrec.encoders.closed_form.popular import Popular
from lightrec.encoders.closed_form.ridge import RecencyRidge, SequentialRidge
from lightrec.encoders.closed_form.rp3beta import RP3beta
from lightrec.encoders.closed_form.spectral import GFCF, ChebyCF
from lightrec.encoders.dgcf import DGCF
from lightrec.encoders.gnn import GNN
from lightrec.encoders.lightgcn import LightGCN
from lightrec.encoders.mf import MF
from lightrec.encoders.ngcf import NGCF
from lightrec.encoders.sequential.base import SequenceEncoder
from lightrec.encoders.sequential.sasrec import SASRec
from lightrec.encoders.sgl import SGL

__all__ = [
    "DGCF",
    "EASE",
    "GFCF",
    "GNN",
    "MF",
    "NGCF",
    "SGL",
    "Blend",
    "BuyAgain",
    "ChebyCF",
    "ClosedForm",
    "Content",
    "Encoder",
    "ItemKNN",
    "LightGCN",
    "Popular",
    "RP3beta",
    "RecencyRidge",
    "SASRec",
    "SequenceEncoder",
    "SequentialRidge",
    "TableEncoder",
    "Trending",
    "UserKNN",
]
