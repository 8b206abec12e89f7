"""A fit as a document: a JSON description, and groups of named arrays. See docs/saved-format.md."""

from dataclasses import dataclass, field

from stanreg._model.blocks.block import Block, of_parameter
from stanreg._model.model import Model
from stanreg._post.fitted import Fitted, Provenance
from stanreg._storage.models import read_model, write_model
from stanreg._storage.names import level_dimension, variable_name
from stanreg._storage.rows import read_table, write_table
from stanreg._types import Array, Json


@dataclass(frozen=True)
class Document:
    description: Json
    groups: dict[str, dict[str, Array]]
    # By variable, the dimensions after chain and draw with their labels. Only others read them.
    axes: dict[str, dict[str, list[str]]] = field(default_factory=dict)


def write_fit(fitted: Fitted) -> Document:
    model, provenance = fitted.model, fitted.provenance
    groups: dict[str, dict[str, Array]] = {"sample_stats": dict(fitted.sampler)}
    terms = {block.name: block.terms.names for block in _with_columns(model)}
    standardised = {block.standardised_name for block in model.population_blocks}
    variables: dict[str, str] = {}
    for name in fitted.draws:
        variables[name] = variable_name(name, variables.values())
    draws = {}
    for name, values in fitted.draws.items():
        group = "standardised" if name in standardised else "posterior"
        by_chain = values.reshape(fitted.chains, -1, *values.shape[1:])
        groups.setdefault(group, {})[variables[name]] = by_chain
        draws[name] = {"group": group, "variable": variables[name], "terms": terms.get(name)}
    table = filled = None
    if fitted.frame is not None and fitted.filled is not None:
        filled, groups["filled_data"] = write_table(fitted.filled)
    if fitted.frame is not None:
        table, groups["constant_data"] = write_table(fitted.frame)
    description = {
        "model": write_model(model),
        "draws": draws,
        "seed": fitted.seed,
        "provenance": {
            "program": provenance.program,
            "stan_program": provenance.stan_program,
            "sampler": provenance.sampler,
            "warmup": provenance.warmup,
            "versions": provenance.versions,
        },
        "n_rows": fitted.n_rows,
        "n_observations": fitted.n_observations,
        "cautions": list(fitted.cautions),
        "doubts": list(fitted.doubts),
        "table": table,
        "filled": filled,
    }
    return Document(description, groups, _axes(model, variables))


def _with_columns(model: Model) -> list[Block]:
    return [*model.population_blocks, *model.smooths]


def _axes(model: Model, variables: dict[str, str]) -> dict[str, dict[str, list[str]]]:
    axes = {variables[model.population.name]: {"term": model.population.terms.names}}
    taken = {"term", *variables.values()}
    for each in model.population_blocks[1:]:
        axes[variables[each.name]] = {f"{each.name}_term": each.terms.names}
    for block in model.latent_blocks:
        name = of_parameter(block.parameter, block.terms.name)
        names = {
            "level": level_dimension(name, taken),
            "term": variable_name(f"{name}_term", taken),
        }
        labels = {names[axis]: values for axis, values in block.axes.items()}
        axes[variables[block.name]] = labels
        taken |= set(labels)
    return axes


def read_fit(document: Document) -> Fitted:
    saved, groups = document.description, document.groups
    model, draws = read_model(saved["model"]), {}
    for name, place in saved["draws"].items():
        values = groups[place["group"]][place["variable"]]
        chains, draws[name] = len(values), values.reshape(-1, *values.shape[2:])
    for block in _with_columns(model):
        position = {term: j for j, term in enumerate(saved["draws"][block.name]["terms"])}
        draws[block.name] = draws[block.name].take([position[t] for t in block.terms.names], axis=1)
    made = saved["provenance"]
    return Fitted(
        model,
        draws,
        chains,
        sampler=groups["sample_stats"],
        seed=saved["seed"],
        provenance=Provenance(
            made["program"], made["stan_program"], made["sampler"], made["warmup"], made["versions"]
        ),
        frame=read_table(saved["table"], groups["constant_data"]) if saved["table"] else None,
        n_rows=saved["n_rows"],
        n_observations=saved["n_observations"],
        cautions=tuple(saved["cautions"]),
        doubts=tuple(saved["doubts"]),
        filled=read_table(saved["filled"], groups["filled_data"]) if saved["filled"] else None,
    )
