import pytest
from lightrec_ccl import CCL

from lightrec import LightrecError, Recommender
from lightrec.scorers import Dot
from lightrec.testing import LossSuite, small_dataset


class TestCCL(LossSuite):
    plugin = CCL

    def test_follows_its_formula(self):
        step = self.step(self.model())
        rows = zip(step.positive_scores.tolist(), step.negative_scores.tolist(), strict=True)
        terms = [1 - positive + 7 * sum(max(c - 0.2, 0) for c in negatives) / 3 for positive, negatives in rows]
        assert CCL(margin=0.2, negative_weight=7)(step).item() == pytest.approx(sum(terms) / len(terms))

    def test_refuses_the_inner_product(self):
        with pytest.raises(LightrecError, match="works on cosines"):
            Recommender(**{**self.parts(), "scorer": Dot()}).bind(small_dataset())
