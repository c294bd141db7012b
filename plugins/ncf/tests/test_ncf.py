import pytest
import torch
from lightrec_ncf import MLP

from lightrec import InteractionData, LightrecError, Recommender
from lightrec.encoders import Popular
from lightrec.testing import ScorerSuite


class TestMLP(ScorerSuite):
    plugin = MLP

    def test_is_a_perceptron_on_the_joined_vectors(self):
        scorer = self.model().scorer
        users, items = torch.randn(5, 8), torch.randn(5, 8)
        first = torch.cat([scorer.from_user.weight, scorer.from_item.weight], dim=1)
        hidden = torch.cat([users, items], dim=1) @ first.T + scorer.from_user.bias
        for layer in scorer.tower[1::2]:
            hidden = hidden.relu() @ layer.weight.T + layer.bias
        torch.testing.assert_close(scorer(users, items), hidden[:, 0])

    @torch.no_grad()
    def test_ranks_a_large_catalogue_in_bounded_memory(self):
        scorer, sizes = self.model().scorer, []
        scorer.tower.register_forward_pre_hook(lambda module, inputs: sizes.append(inputs[0].numel()))
        users, items = torch.randn(32, 8), torch.randn(20_000, 8)
        scores = scorer.matrix(users, items)
        assert max(sizes) <= 2**21 < sum(sizes) / 10
        torch.testing.assert_close(scores[3], scorer(users[3].expand_as(items), items))


def test_it_refuses_an_encoder_that_does_not_learn():
    with pytest.raises(LightrecError, match="train only beside an encoder that learns"):
        Recommender(Popular(), MLP()).bind(InteractionData(name="demo").dataset)
