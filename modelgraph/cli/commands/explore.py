from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from typer import Argument, Option

from modelgraph.cli.options import Covariates, Given, Json, ModelFile, Set
from modelgraph.cli.terminal import print_table, tell
from modelgraph.errors import InputError

if TYPE_CHECKING:
    from modelgraph.shapespace import Cover, Exploration

MOST_MODES = 4  # named for a measure's variance
MOST_NAMES = 20


def command(
    model_file: ModelFile,
    region: Annotated[str | None, Argument(metavar="[REGION]", help="One of the graph's regions.")] = None,
    measure: Annotated[
        str | None, Option("--cover", metavar="MEASURE", help="In place of REGION: find the sizes that fit the most.")
    ] = None,
    sizes: Annotated[int | None, Option("--sizes", metavar="K", help="How many sizes.")] = None,
    tolerance: Annotated[
        float | None, Option("--tolerance", metavar="T", help="How far from a size a shape may be.")
    ] = None,
    space: Annotated[
        str | None, Option("--space", metavar="NODE", help="For --cover. Default: the smallest that has the measure.")
    ] = None,
    given: Given = None,
    covariates: Covariates = None,
    as_json: Json = False,
    output: Annotated[Path | None, Option("-o", "--output", metavar="DIR", help="For pictures and shapes.")] = None,
    settings: Set = None,
) -> None:
    """Find every shape that meets a criterion, or the sizes that fit the most people."""
    if measure is None and (sizes, tolerance, space) != (None, None, None):
        raise InputError("--sizes, --tolerance and --space go with --cover MEASURE.")
    if measure is not None and (region is not None or sizes is None or tolerance is None):
        raise InputError("--cover takes --sizes K and --tolerance T, and no REGION.")
    from modelgraph.model import load_model
    from modelgraph.report.json_text import json_text
    from modelgraph.report.space_files import write_cover, write_exploration
    from modelgraph.shapespace import cover, explore
    from modelgraph.shapespace.conditioning import read_given

    model, people = load_model(model_file).with_settings(settings or ()), read_given(given or ())
    if model.trained.case_names is None and not people:
        tell(f"No .mgcases file lies beside {model_file}, so the figures of real cases are left out.")
    if measure is not None and sizes is not None and tolerance is not None:
        best = cover(model, measure, sizes, tolerance, space, people, covariates)
        if output:
            write_cover(output, best)
        print(json_text(best.summary())) if as_json else _print_cover(best)
        return
    if region is None and len(model.graph.regions) != 1:
        raise InputError(f"give a REGION or --cover MEASURE. Its regions: {', '.join(model.graph.regions) or 'none'}.")
    found = explore(model, region or next(iter(model.graph.regions)), people, covariates)
    if output:
        write_exploration(output, found)
    print(json_text(found.summary())) if as_json else _print_region(found)


def _population(found: "Exploration | Cover") -> str:
    low, high = found.population_interval
    return (
        f"{found.population_share:.1%} (95% interval {low:.1%} to {high:.1%}), over all {len(found.space.modes)} modes"
    )


def _real_cases(found: "Exploration | Cover") -> dict[str, str]:
    if not found.space.names:
        return {}
    names = found.fitting_cases
    listed = ", ".join(names[:MOST_NAMES]) + ", and more in --json" * (len(names) > MOST_NAMES)
    return {
        "real cases": f"{found.cases_share:.1%} ({len(names)} of {found.space.real.sum()})",
        "that fit": listed or "none",
    }


def _print_region(found: "Exploration") -> None:
    modes = found.nodes.grid.modes
    lines = {
        "population": _population(found),
        **_real_cases(found),
        "map": f"{found.map_share:.1%}, over the first {modes}, with {found.shape_variance:.0%} of the shape variance",
        "components": str(found.components),
        "evaluated": f"{found.evaluations:,} of {found.grid_nodes:,} nodes",
    }
    if found.undefined_share:
        lines["undefined"] = f"for {found.undefined_share:.1%} of the population, which counts as outside"
    print(f"{found.space.titled(found.name)}: {found.where}\n")
    _print_lines(lines)
    for one in found.measures:
        strongest = sorted(enumerate(one.mode_variance, 1), key=lambda pair: -pair[1])[:MOST_MODES]
        carriers = ", ".join(f"mode {mode} {share:.0%}" for mode, share in strongest)
        print(f"\n{one.name}{f' ({one.unit})' * bool(one.unit)}")
        _print_lines(
            {
                "population": f"{one.mean:.4g} ± {one.sd:.3g}, 95% from {_between(one.population_range)}",
                **({"real cases": _between(one.cases_range)} if found.space.names else {}),
                "map": f"{_between(one.map_range)}, showing {one.map_variance:.0%} of its variance",
                "variance": carriers,
            }
        )


def _between(ends: tuple[float, float]) -> str:
    return f"{ends[0]:.4g} to {ends[1]:.4g}"


def _print_lines(lines: dict[str, str]) -> None:
    for label, text in lines.items():
        print(f"  {label:12}{text}")


def _print_cover(best: "Cover") -> None:
    within = f"{best.tolerance:g} {best.unit}".strip()
    print(f"{best.measure} within {within} of a size, over {best.space.titled(best.space.name)}\n")
    _print_lines({"population": _population(best), **_real_cases(best)})
    print()
    rows = ([f"{size:.5g}", f"{share:.1%}"] for size, share in zip(best.sizes, best.shares, strict=True))
    print_table(["size", "fits"], rows, 0)
