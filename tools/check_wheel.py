"""Fit one model with each program of an installed wheel. Run it where no toolchain can be had."""

import sys

import stanreg as sr
from stanreg._engine.toolchain import find_toolchain
from stanreg._resources import PRECOMPILED, programs

DIABETES = sr.datasets.diabetes().assign(clinic=lambda table: table.index % 12)
# One for each tuned program, and for each literal regression.
FITS = [
    ("Y ~ BMI + BP", {}),
    ("Y ~ BMI + BP", {"prior": "ridge"}),
    ("Y ~ BMI + BP", {"prior": "horseshoe"}),
    ("Y ~ BMI + BP + (1|clinic)", {"family": "student_t"}),  # which has no surrogate
    ("Y ~ BMI", {"program": "literal", "prior": "flat"}),
    ("Y ~ BMI + BP", {"program": "literal", "prior": "flat"}),
    ("Y ~ BMI + BP", {"program": "literal"}),
    ("Y ~ BMI + BP", {"program": "literal", "prior": "ridge"}),
]
RUNS = {
    "coin_flip": {"N": 14, "y": 4, "a": 1, "b": 1},
    "normal_draws": {},
    "normal_estimate": {"N": len(DIABETES), "y": DIABETES["BMI"]},
}


def main() -> None:
    if find_toolchain() is not None or not PRECOMPILED.is_dir():
        sys.exit("This must run on an installed wheel, with no CmdStan in reach.")
    good = {name: sr.run(name, data, seed=1).diagnostics.ok for name, data in RUNS.items()}
    for formula, options in FITS:
        fit = sr.fit(formula, DIABETES, seed=1, **options)
        clear_effect = fit.probability("BMI > 0") > 0.999
        good[fit.provenance.stan_program] = fit.diagnostics.ok and clear_effect
    names = [name.removeprefix("tuned/") for name in programs()]
    if failed := [name for name in names if not good.get(name)]:
        sys.exit(f"These programs gave no good fit: {', '.join(failed)}")
    print(f"All {len(names)} programs of the wheel fit a model.")


if __name__ == "__main__":
    main()
