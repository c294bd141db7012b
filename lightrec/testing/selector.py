"""The suite for selectors."""

from lightrec.ops.membership import EntrySet
from lightrec.testing.base import PROGRESS, Suite


class SelectorSuite(Suite):
    """What every selector must do."""

    def test_keeps_its_share_of_the_training_edges(self) -> None:
        model = self.model()
        assert model.selector is not None
        step, share = self.step(model, rows=50), model.selector.share(PROGRESS)
        assert abs(len(step.users) - 50 * share) <= 1, "The number of rows is not the share that it reports."
        assert EntrySet(model.encoder.graph.edges).contains(step.users, step.positives).all(), "A row is no edge."

    def test_gives_a_finite_difficulty_for_each_row(self) -> None:
        model = self.model()
        assert model.selector is not None
        request = model.parts.request(self.batch(model, rows=37), PROGRESS)
        difficulty = model.selector.difficulty(request)
        assert difficulty.shape == (37,), f"difficulty must return (37,), not {tuple(difficulty.shape)}."
        assert difficulty.isfinite().all(), "A difficulty is not finite."
