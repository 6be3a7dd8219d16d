"""Training on a GPU. The rest of the suite also runs on one, if there is one."""

import numpy as np
import pytest
import torch
from test_conformance import GOAL, HISTORY, NETWORKS

from nightcast.models import registry

pytestmark = pytest.mark.skipif(not torch.cuda.is_available(), reason="needs a GPU")


@pytest.mark.parametrize("name", NETWORKS)
def test_a_seed_repeats_at_the_default_size(name):
    """Larger layers get other kernels."""
    first, second = (registry.create(name, GOAL, steps=8).fit(HISTORY).predict(HISTORY) for _ in range(2))
    np.testing.assert_array_equal(first, second)
