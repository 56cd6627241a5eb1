import pytest


@pytest.fixture(autouse=True)
def no_cache_on_disk(monkeypatch):
    """These tests change the compiler as it runs, which the cache's key cannot know."""
    monkeypatch.setenv("CHAINRULE_CACHE", "")
