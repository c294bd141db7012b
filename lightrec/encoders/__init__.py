"""All that can fill `model.encoder`: encoders that are trained, models that are solved, and the ensemble."""

from lightrec.encoders.base import Encoder, TableEncoder
from lightrec.encoders.dgcf import DGCF
from lightrec.encoders.gnn import GNN
from lightrec.encoders.lightgcn import LightGCN
from lightrec.encoders.mf import MF
from lightrec.encoders.multvae import MultVAE
from lightrec.encoders.ngcf import NGCF
from lightrec.encoders.sequential.base import SequenceEncoder
from lightrec.encoders.sequential.sasrec import SASRec
from lightrec.encoders.sgl import SGL
from lightrec.models.base import Model
from lightrec.models.baselines import BuyAgain, Trending
from lightrec.models.blend import Blend
from lightrec.models.cascade import CascadingRank, RecentlyViewed
from lightrec.models.closed_form import ClosedForm
from lightrec.models.content import Content
from lightrec.models.ease import EASE
from lightrec.models.ials import IALS
from lightrec.models.knn import ItemKNN, UserKNN
from lightrec.models.popular import Popular
from lightrec.models.ridge import RecencyRidge, SequentialRidge
from lightrec.models.rp3beta import RP3beta
from lightrec.models.sequential_rules import SequentialRules
from lightrec.models.session_knn import SessionKNN
from lightrec.models.spectral import GFCF, ChebyCF

__all__ = [
    "DGCF",
    "EASE",
    "GFCF",
    "GNN",
    "IALS",
    "MF",
    "NGCF",
    "SGL",
    "Blend",
    "BuyAgain",
    "CascadingRank",
    "ChebyCF",
    "ClosedForm",
    "Content",
    "Encoder",
    "ItemKNN",
    "LightGCN",
    "Model",
    "MultVAE",
    "Popular",
    "RP3beta",
    "RecencyRidge",
    "RecentlyViewed",
    "SASRec",
    "SequenceEncoder",
    "SequentialRidge",
    "SequentialRules",
    "SessionKNN",
    "TableEncoder",
    "Trending",
    "UserKNN",
]
