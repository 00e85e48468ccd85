import gc
import os
from pathlib import Path

import pytest
from hypothesis import settings

# As the command does.
gc.set_threshold(500_000, 20, 100)
os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")

settings.register_profile("seeded", derandomize=True, deadline=None, database=None, max_examples=60)
settings.load_profile("seeded")

REFERENCE = Path(__file__).resolve().parents[2] / "shared" / "reference"


@pytest.fixture(scope="session")
def reference():
    """The folder of third-party models and measurements, which is not part of the project."""
    if not REFERENCE.is_dir():
        pytest.skip("the third-party reference files are not beside this checkout")
    return REFERENCE
