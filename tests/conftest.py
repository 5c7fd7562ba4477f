import pytest

import toys
from scene import Scene


@pytest.fixture
def scene(tmp_path):
    return Scene(tmp_path, toys.images(12), toys.toy("toy_relu"), toys.toy("toy_smooth", seed=1))
