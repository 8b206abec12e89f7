from dataclasses import replace

from stanreg._errors import ModelError
from stanreg._inference import refitting


def test_a_refit_that_failed_is_not_advised_again(weak_fit, monkeypatch):
    def fail(*_):
        raise ModelError("no score")

    monkeypatch.setattr(refitting, "_score_by_refitting", fail)
    loo = weak_fit.loo()
    loo = replace(loo, pareto_k=loo.pareto_k.mask(loo.pareto_k.index < 2, 1.5))
    assert "refit more rows" in refitting.with_refits(loo, 1, False).caution()
    assert "refit more rows" not in refitting.with_refits(loo, 2, False).caution()
