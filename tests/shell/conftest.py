import pytest


@pytest.fixture
def gallery(settings):
    settings.ROOT_URLCONF = "tests.shell.gallery"
