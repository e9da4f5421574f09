import zlib

import numpy as np
import pytest


@pytest.fixture
def rng(request):
    """Each test has its own seed."""
    return np.random.default_rng(zlib.crc32(request.node.name.encode()))
