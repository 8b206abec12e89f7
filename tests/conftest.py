import warnings
from collections import Counter

import matplotlib
import pytest
from hypothesis import settings
from reseed import reseed

import stanreg as sr

# ArviZ 0.23 writes a daily stamp on import, over which workers race unless it is there already.
with warnings.catch_warnings(category=FutureWarning, action="ignore"):
    import arviz  # noqa: F401

matplotlib.use("agg")
settings.register_profile("seeded", derandomize=True, deadline=None, database=None)
settings.load_profile("seeded")


def pytest_addoption(parser):
    parser.addoption(
        "--reseed",
        type=int,
        default=0,
        help="Give Stan other seeds than the tests state, as another processor would in effect.",
    )


def pytest_collection_modifyitems(items):
    """Of a test that is marked `grid`, every fifth case is quick, from a first that its name
    sets."""
    seen = Counter()
    for item in items:
        if item.get_closest_marker("grid"):
            name = item.originalname
            if (seen[name] - len(name) % 3) % 5:
                item.add_marker(pytest.mark.slow)
            seen[name] += 1


def pytest_configure(config):
    if number := config.getoption("reseed"):
        reseed(number)


@pytest.fixture(autouse=True)
def close_figures():
    yield
    import matplotlib.pyplot as plt

    plt.close("all")


@pytest.fixture(scope="session")
def diabetes():
    return sr.datasets.diabetes()


@pytest.fixture(scope="session")
def standard_diabetes(diabetes):
    nine = diabetes.drop(columns="SEX")
    return (nine - nine.mean()) / nine.std()


@pytest.fixture(scope="session")
def weak_fit(diabetes):
    return sr.fit("Y ~ . - SEX", diabetes, seed=1)


@pytest.fixture(scope="session")
def ridge_fit(diabetes):
    return sr.fit("Y ~ . - SEX", diabetes, prior="ridge", seed=1)
