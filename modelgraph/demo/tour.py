"""The demo: draw pelvis phantoms, train on most, fit the rest, and write what there is to look at."""

import logging
import tempfile
from pathlib import Path

from modelgraph.demo.folders import check_room, write_phantoms
from modelgraph.evaluation import Evaluation, evaluate
from modelgraph.io.folder import output_folder
from modelgraph.report.overlay import draw_overlay
from modelgraph.report.page import write_report

CASES, SIZE = 50, (850, 600)  # the graph's spacing goes with this size
GRAPH, MODEL, REPORT = "pelvis.yaml", "pelvis.mgmodel", "report.html"
NOTE = "Synthetic phantoms, not patients. Errors on real radiographs are larger."
_log = logging.getLogger(__name__)


def run_demo(path: Path) -> Evaluation:
    packaged = Path(__file__).with_name(GRAPH)
    with output_folder(path, "demo", False) as folder:
        check_room(folder, [GRAPH, MODEL, REPORT])
        _log.info("Drawing %d synthetic pelvis radiographs.", CASES)
        train, test, _ = write_phantoms("pelvis_outlines", path / "phantoms", CASES, SIZE)
        overlays = {case: f"overlays/{case}.png" for case in test}
        check_room(folder, list(overlays.values()))
        folder.copy_in(GRAPH, packaged)

        _log.info("Training on %d, then fitting the other %d.", len(train), len(test))
        [evaluation] = evaluate(path / GRAPH, train, test)
        model = evaluation.model

        _log.info("Drawing the overlays and the report.")
        with tempfile.TemporaryDirectory() as scratch:
            drafts = Path(scratch)
            (drafts / "overlays").mkdir()
            model.save(drafts / MODEL)
            for fit in evaluation.records:
                for source, points in fit.sources.items():
                    caption = f"{fit.case}: {fit.status}. {NOTE}"
                    overlay = draw_overlay(model, fit.image(model, source), source, points, fit.truth[source], caption)
                    overlay.save(drafts / overlays[fit.case], compress_level=1)
            write_report(drafts / REPORT, model, evaluation.records, [evaluation], NOTE)
            for file in drafts.rglob("*.*"):
                folder.copy_in(file.relative_to(drafts).as_posix(), file)
    return evaluation
