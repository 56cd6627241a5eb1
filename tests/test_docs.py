"""Every page's Python runs, block after block, and so does each ``chainrule`` command."""

import re
import shlex
import shutil
import subprocess
import sys
from pathlib import Path

import pytest
from support.published import fill_cache

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", ROOT / "CONTRIBUTING.md", *sorted((ROOT / "docs").glob("*.md"))]
BLOCK = re.compile(r"^```(\w+) ?(\S*)\n(.*?)^```", re.M | re.S)
pages = pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)


@pages
@pytest.mark.sampled(every=2)
def test_examples_run(page, tmp_path, monkeypatch):
    if page.name == "distributed.md" and sys.platform == "win32":
        pytest.skip("mpich has no Windows wheel")
    shutil.copytree(ROOT / "tests" / "data", tmp_path, dirs_exist_ok=True)
    if page.name == "photos.md":
        fill_cache(tmp_path / "hub", monkeypatch)
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("MPLBACKEND", "agg")
    module = type(sys)("example")  # a real module, so that dataclasses and pickle can find it
    monkeypatch.setitem(sys.modules, "example", module)
    for language, file_name, code in BLOCK.findall(page.read_text("utf-8")):
        if file_name:  # the reader is asked to save this block
            Path(file_name).write_text(code, "utf-8")
        if language == "python":
            exec(compile(code, page.name, "exec"), vars(module))
        commands = re.findall(r"^chainrule .*", code.replace("\\\n", ""), re.M)
        for command in commands if language == "sh" else ():
            words = [sys.executable, "-m", *shlex.split(command, comments=True)]
            done = subprocess.run(words, capture_output=True, text=True)
            assert done.returncode == 0, f"{command}\n{done.stderr}"


@pages
def test_links_lead_somewhere(page):
    prose = re.sub(r"```.*?```|`.*?`", "", page.read_text("utf-8"), flags=re.S)
    for link in re.findall(r"\]\((?!https?:)([^)#]+)", prose):
        assert (page.parent / link).exists(), link
