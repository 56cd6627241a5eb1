"""Fixtures for the tests that work on files: those of data/, auto/ and cli/."""

import pytest

import chainrule as cr
from support.own_files import Command, orchard, write_csv, write_stripes


@pytest.fixture(autouse=True)
def own_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


@pytest.fixture
def command(capsys):
    return Command(capsys)


@pytest.fixture(scope="session")
def made(tmp_path_factory):
    """A folder with a table, images, and models of them."""
    folder = tmp_path_factory.getbasetemp() / "made"
    if folder.exists():  # for another folder of tests
        return folder
    folder.mkdir()
    table = write_csv(folder / "orchard.csv", orchard())
    for target, other in (("kind", "yield"), ("yield", "kind")):
        out = folder / f"{target}.safetensors"
        cr.train(table, target, ignore=other, layers="mlp", out=out, verbose=False)
    images = write_stripes(folder / "stripes")
    cr.train(images, out=folder / "stripes.safetensors", verbose=False)
    return folder
