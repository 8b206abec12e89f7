"""Example data."""

import pandas as pd

from stanreg._resources import DATA


def diabetes() -> pd.DataFrame:
    """442 patients: ten baseline measurements, and disease progression `Y` a year later.

    The columns are AGE, SEX, BMI, BP, the blood measurements S1 to S6, and Y, in raw units. From
    Efron, Hastie, Johnstone and Tibshirani (2004), "Least Angle Regression".
    """
    return pd.read_csv(DATA / "diabetes.csv")
