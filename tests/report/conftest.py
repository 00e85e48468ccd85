import pytest

from tests.report.browser import CHROMIUM, chromium
from tests.report.samples import every_result


@pytest.fixture(scope="session")
def results(tmp_path_factory):
    return every_result(tmp_path_factory.mktemp("results"))


@pytest.fixture(scope="session")
def browser(tmp_path_factory):
    if not CHROMIUM:
        pytest.skip("Chromium is not installed")
    with chromium(tmp_path_factory.mktemp("profile")) as browser:
        yield browser
