"""The migration from format 2 to format 3, which has nestings, kinds of smooth, dependent
rows, intervals and filled gaps."""

from copy import deepcopy
from dataclasses import replace

from stanreg._storage.document import Document
from stanreg._storage.models import read_model, write_nesting
from stanreg._storage.rows import read_table


def migrate(document: Document) -> Document:
    """Only the rows can tell, so a fit without them has no nestings."""
    saved = document.description
    model = deepcopy(saved["model"]) | {"nestings": [], "residuals": None, "outcomes": None}
    model["roles"] |= dict.fromkeys(["cluster", "strata", "upper", "entry"])
    model["outcome_scale"]["shape_unit"] = 1.0
    for block in (block for each in model["predictors"].values() for block in each["blocks"]):
        if block["kind"] == "smooth":
            block |= {"function": "s", "arguments": [block["variable"]], "bases": block["splines"]}
            block |= {"where": None, "shapes": []}
        elif block["kind"] == "group":
            block |= {"across": None, "shapes": [], "terms": block["terms"] | {"n_outcomes": 0}}
        else:
            block["n_outcomes"] = 0
    if saved["table"]:
        frame = read_table(saved["table"], document.groups["constant_data"])
        design = read_model(model).design.with_nestings(frame)
        model["nestings"] = [write_nesting(each) for each in design.nestings]
    return replace(document, description=saved | {"model": model, "filled": None})
