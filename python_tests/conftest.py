from pathlib import Path

import numpy as np
import pytest

import tilemem as tm

ROOT = Path(__file__).parent.parent


@pytest.fixture
def device():
    return tm.Device()


def noise(*shape, seed=0):
    return np.random.default_rng(seed).integers(0, 256, shape, np.uint8)
