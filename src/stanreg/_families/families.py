"""The families by name."""

from collections.abc import Callable
from dataclasses import replace
from functools import partial

from stanreg._errors import ArgumentError, check_choice, listing
from stanreg._families.amounts import GammaFamily, InverseGaussian, Lognormal
from stanreg._families.categories import Categorical, Ordinal
from stanreg._families.counts import NegativeBinomial, Poisson
from stanreg._families.cox import Cox
from stanreg._families.events import Bernoulli, BetaBinomial, Binomial
from stanreg._families.family import Family
from stanreg._families.measurements import Gaussian, SkewNormal, StudentTFamily
from stanreg._families.shares import BetaFamily, OrderedBeta
from stanreg._families.times import ExponentialFamily, LogLogistic, Weibull
from stanreg._families.zeros import Hurdle, ZeroInflated
from stanreg._probability.links import LINKS

_PLAIN: tuple[type[Family], ...] = (
    *(Gaussian, StudentTFamily, SkewNormal),
    *(GammaFamily, Lognormal, InverseGaussian, BetaFamily, OrderedBeta),
    *(Weibull, ExponentialFamily, LogLogistic, Cox),
    *(Bernoulli, Binomial, BetaBinomial, Poisson, NegativeBinomial),
    *(Ordinal, Categorical),
)
_WITH_EXTRA_ZEROS = (
    *(ZeroInflated(base) for base in (Poisson(), NegativeBinomial())),
    *(Hurdle(base) for base in (Poisson(), NegativeBinomial(), GammaFamily(), Lognormal())),
)

FAMILIES: dict[str, Callable[..., Family]] = {
    **{family.name: family for family in _PLAIN},
    **{family.name: partial(replace, family) for family in _WITH_EXTRA_ZEROS},
}


def as_family(family: str | Family, link: str | None = None) -> Family:
    if not isinstance(family, Family):
        check_choice("family", family, FAMILIES)
        family = FAMILIES[family]()
    if link is None:
        return family
    check_choice("link", link, LINKS)
    allowed = [each.name for each in (family.link, *family.other_links)]
    if link not in allowed:
        raise ArgumentError(
            f"Family {family.name!r} does not take the {link} link. It takes {listing(allowed)}."
        )
    return replace(family, link=LINKS[link])
