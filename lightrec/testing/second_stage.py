"""The suites for signals and rerankers."""

import io
from dataclasses import replace
from typing import Any

import torch
from torch import Tensor
from torch.testing import assert_close

from lightrec.data.dataset import Dataset
from lightrec.plugin import registry
from lightrec.plugin.base import plugins_in
from lightrec.ranking import Query, Validation
from lightrec.ranking.accuracy import Accuracy
from lightrec.ranking.fallback import Fallback
from lightrec.rerankers import Shortlists
from lightrec.testing.base import Documented, small_dataset

_CANDIDATES = [[4, 9, 16, 0], [9, 1, 0, 0], [15, 3, 2, 7]]  # item 16 has no training edges


class SignalSuite(Documented):
    """What every signal must do."""

    def dataset(self, repeats: bool = True) -> Dataset:
        """Return a small data set in which every fifth event validates. Its item ids are `0` to `16`."""
        return replace(small_dataset(with_types=True, validates=True), repeats=repeats)

    def calibrated(self, dataset: Dataset) -> Any:
        signal = _set_up(self.make(), dataset)
        signal.calibrate(Validation.of(dataset, Accuracy(), Fallback()))
        return signal

    @torch.no_grad()
    def values(self, signal: Any, rows: slice = slice(None), columns: slice = slice(None)) -> Tensor:
        """Describe some of the candidates of three users, of whom the last is known by a history alone."""
        query = Query.of_graph(signal.graph)[torch.tensor([11, 3, 7])]
        query = replace(query, users=torch.tensor([11, 3, -1]))[torch.arange(3)[rows]]
        return signal(query, torch.tensor(_CANDIDATES)[rows, columns])

    def test_gives_finite_values_for_each_candidate(self) -> None:
        for repeats in (True, False):
            values = self.values(self.calibrated(self.dataset(repeats)))
            assert values.dim() == 3 and values.shape[:2] == (3, 4), f"Return (3, 4, s), not {tuple(values.shape)}."
            assert values.isfinite().all(), "A value is not finite. Mind the items without edges."

    def test_a_users_values_ignore_the_other_users(self) -> None:
        signal = self.calibrated(self.dataset())
        alone = self.values(signal, rows=slice(1, 2))
        assert_close(alone, self.values(signal)[1:2], msg="A user's values depend on the chunk, or on chance.")

    def test_saves_and_loads(self) -> None:
        signal = self.calibrated(dataset := self.dataset())
        loaded = _set_up(registry.rebuild(registry.describe(signal)), dataset)
        loaded.load_state_dict(_saved_and_loaded(signal.state_dict()))
        assert_close(
            self.values(loaded), self.values(signal), msg="Loading changed the values. Keep state in `chosen`."
        )


class RerankerSuite(Documented):
    """What every reranker must do."""

    def shortlists(self, seed: int) -> Shortlists:
        """Return lists whose hit is where the second feature is highest. The third is constant, and some are short."""
        features = torch.randn(200, 12, 3, generator=torch.Generator().manual_seed(seed))
        features[:, :, 0], features[:, :, 2] = -torch.arange(2, 14).log(), 1
        is_filler = torch.arange(12) >= 8 + torch.arange(200)[:, None] % 5
        best = features[:, :, 1].masked_fill(is_filler, -torch.inf).argmax(1, keepdim=True)
        return Shortlists(features, torch.zeros(200, 12).scatter_(1, best, 1), is_filler)

    def fitted(self) -> tuple[Any, dict[str, Any]]:
        reranker = _set_up(self.make(), small_dataset())
        return reranker, reranker.fit(self.shortlists(seed=0))

    def test_learns_what_a_feature_tells(self) -> None:
        (reranker, state), (features, gains, is_filler) = self.fitted(), self.shortlists(seed=1)
        scores = reranker.predictor(state)(features)
        assert scores.shape == gains.shape, f"The scores must be (200, 12), not {tuple(scores.shape)}."
        assert scores.isfinite().all(), "A score is not finite. Mind features that are constant."
        found = gains.gather(1, scores.masked_fill(is_filler, -torch.inf).argmax(1, keepdim=True)).mean()
        assert found > 0.5, f"It put only {found:.0%} of the hits first. Is a sign wrong?"

    def test_is_repeatable_and_saves_and_loads(self) -> None:
        (first, state), (second, again), features = self.fitted(), self.fitted(), self.shortlists(seed=1).features
        scores = first.predictor(state)(features)
        assert_close(second.predictor(again)(features), scores, msg="Two fits gave two results. Seed the fit.")
        fresh = _set_up(self.make(), small_dataset()).predictor(_saved_and_loaded(state))
        assert_close(fresh(features[:1]), scores[:1], msg="The scores depend on more than what `fit` returned.")


def _set_up(plugin: Any, dataset: Dataset) -> Any:
    for inner in plugins_in(plugin):
        inner.setup(dataset.graph)
    return plugin.eval()


def _saved_and_loaded(state: dict[str, Any]) -> dict[str, Any]:
    torch.save(state, file := io.BytesIO())
    try:
        return torch.load(io.BytesIO(file.getvalue()), weights_only=True)
    except Exception as error:
        raise AssertionError("Only tensors, numbers and text can be stored, never a pickled object.") from error
