"""All the figures of a study."""

from __future__ import annotations

from study.report.figures.canvas import Picture, style
from study.report.figures.curves import recorded_curves
from study.report.figures.designs import differences, sensitivity_curves
from study.report.figures.fonts import fonts_for
from study.report.figures.heat_maps import heat_maps
from study.report.figures.searches import importance_bars, search_figures
from study.report.figures.trade_off import trade_offs
from study.report.results import Results

_KINDS = (sensitivity_curves, heat_maps, search_figures, importance_bars, differences, trade_offs, recorded_curves)


def draw_all(results: Results) -> list[Picture]:
    names = str([results.manifest.document, results.manifest.columns, results.metrics, list(results.best)])
    with style(fonts_for(names)):
        return [picture for kind in _KINDS for picture in kind(results)]
