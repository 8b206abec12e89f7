import subprocess
import sys

import pytest

import stanreg as sr


@pytest.mark.parametrize("name", sorted(set(sr.__all__) - {"__version__"}))
def test_each_export_is_what_its_name_says(name):
    assert getattr(sr, name).__name__.removeprefix("stanreg.") == name


def test_the_exports_are_listed_and_nothing_else_is_found():
    assert {"fit", "datasets", "DataError", "__version__"} <= set(dir(sr))
    assert not hasattr(sr, "fitt")


def test_importing_the_package_loads_nothing_heavy():
    code = "import sys, stanreg; stanreg.DataError; print('numpy' in sys.modules)"
    assert subprocess.check_output([sys.executable, "-c", code], text=True) == "False\n"
