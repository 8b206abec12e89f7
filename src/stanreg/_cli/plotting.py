"""The command that writes a figure."""

import inspect
from collections.abc import Callable
from enum import StrEnum
from pathlib import Path
from typing import Annotated, Any

from typer import Argument, Option

import stanreg as sr
from stanreg._cli.options import About, Averaging, Comparing, Reading, Saved, Target
from stanreg._cli.status import finish
from stanreg._errors import ArgumentError, check_choice

_FORMATS, _PRINT_DPI = (".png", ".pdf", ".svg", ".jpg", ".jpeg", ".tif", ".tiff"), 300


class Figure(StrEnum):
    lines = "lines"
    effects = "effects"
    means = "means"
    surface = "surface"
    survival = "survival"
    groups = "groups"
    intervals = "intervals"
    posterior = "posterior"
    trace = "trace"
    ppc = "ppc"
    residuals = "residuals"
    calibration = "calibration"
    selection = "selection"
    diagram = "diagram"


def plot(
    saved: Saved,
    figure: Annotated[Figure, Argument(case_sensitive=False, help="Which figure.")],
    names: Annotated[
        list[str] | None,
        Argument(metavar="[NAME]...", help="Its predictors, parameters or grouping factor."),
    ] = None,
    *,
    out: Annotated[Path, Option(help="The file to write: .png, .pdf, .svg, .jpg or .tif.")],
    band: Annotated[Target | None, Option(help="Ribbons in place of single draws' lines.")] = None,
    panels: Annotated[
        str | None, Option(help="A column, for each of whose values the lines get a panel.")
    ] = None,
    stat: Annotated[str | None, Option(help="The statistic of ppc, such as sd or zeros.")] = None,
    ref: Annotated[float | None, Option(help="A reference value, for posterior.")] = None,
    rope: Annotated[
        tuple[float, float] | None,
        Option(metavar="FROM TO", help="A region of practical equivalence."),
    ] = None,
    prob: Annotated[
        float | None, Option(help="The probability inside each interval: 0.95 by default.")
    ] = None,
    comparing: Comparing,
    averaging: Averaging,
    about: About,
    reading: Reading,
) -> None:
    """Write a figure of a saved fit. Each takes the options of its method in Python.

    \b
    Examples:
      stanreg plot m.nc lines age --by sex --band mean --out age.pdf
      stanreg plot m.nc effects treatment --by age --out effect.png
      stanreg plot m.nc means wool tension --out means.svg
    """
    from stanreg._cli import inputs, settings
    from stanreg._plots.style import save

    inputs.check_outputs(saved, 0.95 if prob is None else prob, out)
    check_choice("kind of file", out.suffix.lower(), _FORMATS)
    result = sr.load(saved)
    names = [settings.column(result, name) for name in names or []]
    own = {
        "band": band and band.value,
        "panels": panels and settings.column(result, panels),
        "stat": stat,
        "ref": ref,
        "rope": rope,
        "prob": prob,
    }
    options = {name: each for name, each in own.items() if each is not None}
    options |= settings.compared(result, names[0] if names else None, comparing)
    options |= settings.averaged(result, averaging, reading) | about.given()
    options.pop("predictor", None)
    save(_drawn(result, figure, names, options), out, _PRINT_DPI)
    finish(result)


def _drawn(fit: "sr.Fit", figure: Figure, names: list[str], options: dict[str, Any]) -> Any:
    def call(method: Callable[..., Any], *arguments: Any, **options: Any) -> Any:
        known = inspect.signature(method).parameters
        accepted = (
            inspect.signature(fit.effects).parameters.keys() | known
            if "options" in known
            else known
        )
        for name in (name for name in options if name not in accepted):
            raise ArgumentError(f"--{name} does not go with the figure {figure}.")
        return method(*arguments, **options)

    if figure == Figure.means:
        prob, by = options.pop("prob", 0.95), [*names, *options.pop("by", [])]
        return call(fit.means, by, **options).plot_intervals(prob=prob)
    if figure == Figure.selection:
        return call(lambda: fit.select(names).plot(), **options)
    if figure != Figure.effects and "by" in options:
        if len(options["by"]) > 1:
            raise ArgumentError(f"The figure {figure} takes one --by.")
        options["by"] = options["by"][0]
    method = getattr(fit, f"plot_{figure}")
    known = inspect.signature(method).parameters
    if "parameters" in known:
        return call(method, names or None, **options)
    slots = [known[name] for name in ("predictor", "x", "z", "group") if name in known]
    if not sum(each.default is each.empty for each in slots) <= len(names) <= len(slots):
        wanted = ("no name", "one name", "two names")[len(slots)]
        raise ArgumentError(f"The figure {figure} takes {wanted} after it, not {len(names)}.")
    return call(method, *names, **options)
