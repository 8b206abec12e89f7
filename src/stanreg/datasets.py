"""Example data."""

import pandas as pd

from stanreg._resources import DATA


def diabetes() -> pd.DataFrame:
    """442 patients: ten baseline measurements, and disease progression `Y` a year later.

    The columns are AGE, SEX, BMI, BP, the blood measurements S1 to S6, and Y, in raw units. From
    Efron, Hastie, Johnstone and Tibshirani (2004), "Least Angle Regression".
    """
    return pd.read_csv(DATA / "diabetes.csv")


def anes96() -> pd.DataFrame:
    """944 respondents to the American National Election Studies of 1996. Public domain.

    `vote` is the expected vote, Clinton or Dole. `ideology` runs from 1, extremely liberal, to 7,
    extremely conservative. `income` is the household's bracket, from 1 to 24. `degree` says whether
    the respondent finished college, and `tv_news` counts the days a week of watching it.
    """
    return pd.read_csv(DATA / "anes96.csv")


def randhie() -> pd.DataFrame:
    """20,190 years of people in the RAND Health Insurance Experiment. Public domain.

    `visits` counts the year's outpatient visits to a doctor. Under its `plan` a family paid
    nothing, or 25, 50 or 95 percent of the cost, or had an individual deductible. `diseases` is an
    index of chronic diseases, and `health` is self-rated. A person has a row for each year.
    """
    levels = {
        "plan": pd.CategoricalDtype(["free", "pay25", "pay50", "pay95", "deductible"]),
        "health": pd.CategoricalDtype(["excellent", "good", "fair", "poor"]),
    }
    return pd.read_csv(DATA / "randhie.csv", dtype=levels)


def grunfeld() -> pd.DataFrame:
    """Eleven American firms from 1935 to 1954, after Grunfeld's thesis. Public domain.

    `invest` is gross investment, `value` the market value, and `capital` the stock of plant and
    equipment. All are in millions of 1947 dollars.
    """
    return pd.read_csv(DATA / "grunfeld.csv")


def colon() -> pd.DataFrame:
    """929 patients in a trial of chemotherapy after surgery for colon cancer.

    The `arm` is control, levamisole, or that with fluorouracil. `days` are to death or, where
    `died` is 0, to the end of follow-up. `nodes` counts the lymph nodes with cancer, the tumour's
    `grade` runs from 1 to 3, and the `extent` of its spread from 1 to 4. Two columns have gaps.
    """
    return pd.read_csv(DATA / "colon.csv")
