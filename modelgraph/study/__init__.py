"""Fitting many images into a folder of results that survives interruption."""

from modelgraph.study.fitting import Tally, fit_study

__all__ = ["Tally", "fit_study"]
