import pytest
from support.own_files import Command, orchard, write_csv, write_stripes

import chainrule as cr


@pytest.fixture(autouse=True)
def own_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


@pytest.fixture
def command(capsys):
    return Command(capsys)


@pytest.fixture(scope="session")
def made(tmp_path_factory):
    """A folder with a table, images, and models of them."""
    folder = tmp_path_factory.mktemp("made")
    table = write_csv(folder / "orchard.csv", orchard())
    for target, other in (("kind", "yield"), ("yield", "kind")):
        cr.train(table, target, ignore=other, out=folder / f"{target}.safetensors", verbose=False)
    images = write_stripes(folder / "stripes")
    cr.train(images, out=folder / "stripes.safetensors", verbose=False)
    return folder
