"""A lambdarank reranker, on LightGBM."""

from collections.abc import Callable
from typing import Any

import torch
from torch import Tensor

from lightrec import Reranker, Shortlists


class LightGBM(Reranker):
    """Gradient-boosted trees with the lambdarank objective (Burges, 2010)."""

    def __init__(self, trees: int = 100, leaves: int = 15, lr: float = 0.05, min_leaf_size: int = 100) -> None:
        """
        Args:
            trees: The number of boosting rounds.
            leaves: The most leaves of a tree.
            lr: What each tree's values are multiplied by.
            min_leaf_size: The fewest candidates in a leaf.
        """
        super().__init__()
        self.trees = trees
        self.parameters_of_trees = {"num_leaves": leaves, "learning_rate": lr, "min_data_in_leaf": min_leaf_size}

    def fit(self, shortlists: Shortlists) -> dict[str, Any]:
        import lightgbm  # slow to import, and every command imports the installed plugins

        features, gains, is_filler = (tensor.cpu().numpy() for tensor in shortlists)
        data = lightgbm.Dataset(features[~is_filler], gains[~is_filler] > 0, group=(~is_filler).sum(1))
        fixed = {"objective": "lambdarank", "deterministic": True, "force_row_wise": True, "verbosity": -1}
        booster = lightgbm.train(
            self.parameters_of_trees | fixed | {"num_threads": torch.get_num_threads()}, data, self.trees
        )
        return {"trees": booster.model_to_string()}

    def predictor(self, state: dict[str, Any]) -> Callable[[Tensor], Tensor]:
        import lightgbm

        booster = lightgbm.Booster(model_str=state["trees"])

        def predict(features: Tensor) -> Tensor:
            scores = booster.predict(features.flatten(0, 1).cpu().numpy(), num_threads=torch.get_num_threads())
            return torch.as_tensor(scores).view(features.shape[:2]).to(features)

        return predict
