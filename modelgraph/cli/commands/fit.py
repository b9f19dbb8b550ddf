import re
from pathlib import Path
from typing import Annotated

from typer import Argument, Exit, Option

from modelgraph.cli.options import Cases, Exclude, Jobs, ModelFile, Overwrite, Scheduler, Set
from modelgraph.cli.terminal import tell, tell_failures
from modelgraph.errors import InputError


def command(
    model_file: ModelFile,
    output: Annotated[Path, Option("-o", "--output", metavar="DIR", help="The folder for the results.")],
    images: Annotated[
        list[str] | None,
        Argument(metavar="INPUT", help="Images, meshes or point clouds: files, folders, or patterns with {case}."),
    ] = None,
    sources: Annotated[
        list[str] | None, Option("--source", metavar="NAME=PATTERN", help="One source's inputs. Repeatable.")
    ] = None,
    cameras: Annotated[
        list[str] | None, Option("--camera", metavar="NAME=PATTERN", help="One view's 3×4 matrices. Repeatable.")
    ] = None,
    cases: Cases = None,
    pins: Annotated[Path | None, Option("--pin", metavar="FILE", help="Rows of case,landmark,x,y to hold.")] = None,
    exclude: Exclude = None,
    spacing: Annotated[
        str | None, Option("--spacing", metavar="MM", help="Millimetres per pixel, such as 0.35 or 0.3x0.4.")
    ] = None,
    covariates: Annotated[
        Path | None, Option("--covariates", metavar="FILE", help="A table with each case's spacing.")
    ] = None,
    write: Annotated[
        list[str] | None, Option("--write", metavar="KINDS", help="Any of masks,overlays,pts,slicer,meshes,report.")
    ] = None,
    settings: Set = None,
    overwrite: Overwrite = False,
    jobs: Jobs = None,
    scheduler: Scheduler = None,
) -> None:
    """Find the landmarks in images, surfaces or outlines, or from pins alone. The same command resumes."""
    if images and sources:
        raise InputError("give the images either as arguments or by --source, not both ways.")
    given, views = _by_source("--source", sources) if sources else images or [], _by_source("--camera", cameras or [])
    sizes = None if spacing is None else _sizes(spacing)
    from modelgraph.io.cases import read_case_list, read_exclusions
    from modelgraph.io.pins import read_pins
    from modelgraph.study import fit_study

    tally = fit_study(
        model_file,
        given,
        output,
        cases=read_case_list(cases) if cases else None,
        pins=read_pins(pins) if pins else None,
        exclude=read_exclusions(exclude) if exclude else None,
        spacing=sizes,
        covariates=covariates,
        cameras=views,
        settings=settings or (),
        write=",".join(write or ()),
        overwrite=overwrite,
        jobs=jobs,
        scheduler=scheduler,
    )
    tell_failures(tally.failures)
    reused = f" ({tally.reused} from an earlier run)" if tally.reused else ""
    tell(
        f"{tally.ok} ok, {tally.review} for review, {len(tally.failures)} failed{reused}. The results are in {output}."
    )
    raise Exit(int(bool(tally.failures)))


def _by_source(option: str, sources: list[str]) -> dict[str, str]:
    patterns: dict[str, str] = {}
    for source in sources:
        name, _, pattern = source.partition("=")
        if not name or not pattern or name in patterns:
            raise InputError(f"{option} {source}: write it as NAME=PATTERN, once for each source.")
        patterns[name] = pattern
    return patterns


def _sizes(text: str) -> list[float]:
    if re.fullmatch(r"\s*\d+,\d+\s*", text):
        decimal, axes = text.replace(",", "."), text.replace(",", "x")
        raise InputError(f"--spacing {text}: write {decimal} for one number, or {axes} for one on each axis.")
    try:
        return [float(size) for size in re.split(r"\s*[,x×]\s*|\s+", text.strip().removesuffix("mm").strip())]
    except ValueError:
        raise InputError(f"--spacing {text}: give millimetres per pixel, such as 0.35 or 0.3x0.4.") from None
