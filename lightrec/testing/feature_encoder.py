"""The suite for feature encoders."""

import torch
from torch.testing import assert_close

from lightrec.testing.base import Suite


class FeatureEncoderSuite(Suite):
    """What every feature encoder must do."""

    def test_a_rows_vector_depends_on_that_row_alone(self) -> None:
        model = self.model().eval()
        features = model.encoder.graph.item_features
        assert model.feature_encoder is not None and features is not None
        encode, rows = model.feature_encoder.sides["item"], torch.tensor([5, 2])
        assert encode(features).shape == (17, 8), f"The vectors must be (17, 8), not {tuple(encode(features).shape)}."
        assert_close(encode(features.take_rows(rows)), encode(features)[rows], msg="New items come a few at a time.")
