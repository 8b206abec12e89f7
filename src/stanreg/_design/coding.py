"""From terms to the columns of a design, with each category coded so that none is redundant."""

from collections.abc import Collection, Sequence

import pandas as pd

from stanreg._design.factor import Factor
from stanreg._design.population import Population


def population_of(
    terms: Sequence[tuple[str, ...]], intercept: bool, factors: Sequence[Factor]
) -> Population:
    """The columns that `terms` stand for. `factors` has each of their expressions."""
    position = {factor.source: index for index, factor in enumerate(factors)}
    products = full_rank_products(
        [tuple(position[source] for source in term) for term in terms],
        {index for index, factor in enumerate(factors) if factor.levels},
        intercept,
    )
    return Population(intercept, tuple(factors), tuple(products))


def full_rank_products(
    terms: Sequence[tuple[int, ...]], categorical: Collection[int], intercept: bool
) -> list[tuple[tuple[int, bool], ...]]:
    """Each term as products of (factor, whether it drops a level), so that none is redundant."""
    from formulaic import model_matrix

    # Only terms with a category, and their numeric margins, can overlap.
    mixed = [term for term in terms if any(factor in categorical for factor in term)]
    margins = {frozenset(term).difference(categorical) for term in mixed}
    asked = [term for term in terms if frozenset(term).difference(categorical) in margins]
    coded = {}
    if asked:
        two = pd.Categorical(["a", "b"])
        stand_in = {f"f{f}": two if f in categorical else [0.0, 1.0] for t in asked for f in t}
        spelt = {":".join(f"f{factor}" for factor in term): term for term in asked}
        matrix = model_matrix(["1"] * intercept + list(spelt), pd.DataFrame(stand_in), context={})
        for term, scoped_terms, _ in matrix.model_spec.structure[intercept:]:
            coded[spelt[":".join(factor.expr for factor in term.factors)]] = [
                tuple((int(part.factor.expr[1:]), part.reduced) for part in scoped.factors)
                for scoped in scoped_terms
            ]
    return [p for term in terms for p in coded.get(term, [tuple((f, False) for f in term)])]
