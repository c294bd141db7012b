import math

import pytest

from lightrec import LightrecError, Progress
from lightrec.pacings import FixedExponential, Linear, Logarithmic, Polynomial, SingleStep, VariedExponential


@pytest.mark.parametrize(
    ("pacing", "formula"),
    [
        (Linear(epochs=20), lambda t: t / 200),
        (Polynomial(epochs=20, power=0.5), lambda t: (t / 200) ** 0.5),
        (Polynomial(epochs=5, power=2), lambda t: (t / 50) ** 2),
        (Logarithmic(epochs=20), lambda t: 1 + 0.1 * math.log(t / 200 + math.exp(-10))),
        (FixedExponential(0.04, 1.9, 30), lambda t: 0.04 * 1.9 ** (t // 30)),
        (FixedExponential(0.25, 2, 10), lambda t: 0.25 * 2 ** (t // 10)),
        (VariedExponential(0.2, 2, [5, 70, 90]), lambda t: 0.2 * 2 ** ((t >= 5) + (t >= 70) + (t >= 90))),
        (SingleStep(0.3, 40), lambda t: 0.3 if t < 40 else 1),
    ],
)
def test_a_pacing_follows_its_formula(pacing, formula):
    for step in range(300):
        expected = min(formula(step), 1)
        assert pacing(Progress(step, 10)) == pytest.approx(expected, abs=1e-12)
        assert pacing.is_settled(Progress(step, 10)) == (expected == 1)


def test_a_staircase_that_would_never_reach_one_is_refused():
    with pytest.raises(LightrecError, match="takes 6 boundaries"):
        VariedExponential(boundaries=[10, 20])
