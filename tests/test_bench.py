"""No benchmark runs in CI, so this at least keeps their imports true."""

import importlib

import pytest

from tests.support import ROOT

MODULES = sorted(file.stem for file in (ROOT / "tests" / "bench").glob("[a-z]*.py"))


@pytest.mark.parametrize("name", MODULES)
def test_a_benchmark_can_be_imported(name):
    assert importlib.import_module(f"tests.bench.{name}").__doc__
