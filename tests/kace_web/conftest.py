import pytest


@pytest.fixture
def gallery(settings):
    settings.ROOT_URLCONF = "tests.kace_web.gallery"
