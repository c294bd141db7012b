"""The suite for pacings."""

from typing import Any

from lightrec.plugin import Progress
from lightrec.samplers import Curriculum
from lightrec.testing.base import Suite


class PacingSuite(Suite):
    """What every pacing must do."""

    def parts(self) -> dict[str, Any]:
        return {**self.partners(), "sampler": Curriculum(pacing=self.make())}

    def test_rises_to_one(self) -> None:
        pacing = self.make()
        steps = [*range(3000), 10**4, 10**5, 10**9]
        shares = [pacing(Progress(step, steps_per_epoch=20)) for step in steps]
        assert min(shares) >= 0 and max(shares) <= 1, "A share lies outside 0 to 1."
        assert shares == sorted(shares), "The share falls."
        assert shares[-1] == 1, "The share never reaches 1, so early stopping would wait for ever."
        assert pacing(Progress(0, 20)) == shares[0], "The share must depend on the progress alone."
