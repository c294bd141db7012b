"""`ials` beside implicit's ALS, at 64 dimensions and each with its settings chosen on the validation edges."""

import argparse
import itertools

import torch
from implicit.cpu.als import AlternatingLeastSquares
from scipy.sparse import csr_matrix

from lightrec import DotRanker, InteractionData, Recommender
from lightrec.encoders import IALS
from lightrec.metrics.evaluation import evaluate
from runs import formatted, print_table


def row(name: str) -> list[str]:
    dataset, ours = InteractionData(name=name).dataset, Recommender(IALS(dim=64))
    edges = dataset.graph.matrix
    matrix = csr_matrix((edges.values.numpy(), edges.columns.numpy(), edges.offsets.numpy()), edges.shape)

    def theirs(ridge: float, alpha: float) -> DotRanker:
        als = AlternatingLeastSquares(64, ridge, alpha, random_state=0)
        als.fit(matrix, show_progress=False)
        return DotRanker(torch.from_numpy(als.user_factors), torch.from_numpy(als.item_factors))

    def recall(ranker: DotRanker, part: str = "validation") -> float:
        return evaluate(ranker, dataset, part, [20])["recall@20"]

    ours.bind(dataset)
    ours.calibrate()
    best = max(itertools.starmap(theirs, itertools.product((10, 30, 100), (3, 10, 30, 100))), key=recall)
    return [
        name,
        *(formatted(recall(of, part)) for part in ("validation", "test") for of in (ours.parts.ranker(), best)),
    ]


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--sets", nargs="+", default=["lastfm", "movielens-small", "gowalla"])
    header = ["Set", "`ials`, validation", "implicit, validation", "`ials`, test", "implicit, test"]
    print_table(header, map(row, parser.parse_args().sets))
