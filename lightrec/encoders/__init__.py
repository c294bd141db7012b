"""Encoders: from the graph to user and item vectors."""

from lightrec.encoders.base import Encoder, TableEncoder
from lightrec.encoders.gnn import GNN
from lightrec.encoders.lightgcn import LightGCN
from lightrec.encoders.mf import MF
from lightrec.encoders.ngcf import NGCF
from lightrec.encoders.popular import Popular

__all__ = ["GNN", "MF", "NGCF", "Encoder", "LightGCN", "Popular", "TableEncoder"]
