import tomllib
from pathlib import Path

import pytest
from packaging.requirements import Requirement

PROJECT = tomllib.loads((Path(__file__).parents[2] / "pyproject.toml").read_text("utf-8"))


def allowed(name, version, **machine):
    return all(
        version in requirement.specifier
        for requirement in map(Requirement, PROJECT["project"]["dependencies"])
        if requirement.name == name
        and (not requirement.marker or requirement.marker.evaluate(machine))
    )


@pytest.mark.parametrize(
    ("system", "processor", "has_later_wheels"),
    [("darwin", "x86_64", False), ("darwin", "arm64", True), ("linux", "x86_64", True)],
)
def test_only_an_intel_mac_is_held_to_its_last_llvmlite(system, processor, has_later_wheels):
    machine = {"sys_platform": system, "platform_machine": processor}
    assert allowed("llvmlite", "0.45.1", **machine)
    assert allowed("llvmlite", "0.46.0", **machine) == has_later_wheels


def test_no_duckdb_is_allowed_that_refuses_the_text_of_pandas_3():
    assert not allowed("duckdb", "1.4.3")
    assert allowed("duckdb", "1.4.4")
