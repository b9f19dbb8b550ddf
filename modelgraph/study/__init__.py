"""Fitting many images into a folder of results that survives interruption."""

from modelgraph.study.fitting import Tally, fit_study, open_results

__all__ = ["Tally", "fit_study", "open_results"]
