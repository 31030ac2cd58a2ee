"""report.html: one file that opens offline."""

from collections.abc import Mapping
from typing import Any

import jinja2

from dfc.cardiac.tuning.evidence import Evidence
from dfc.driver.report.summary import RESOURCES, SOURCES, facts, outline


def report_page(
    report: Mapping[str, Any], evidence: Evidence | None, drawings: Mapping[str, str]
) -> str:
    """The page for a design's figures, its errors against float64, and its SVG drawings."""
    templates = jinja2.Environment(
        loader=jinja2.PackageLoader("dfc.driver.report", "."),
        autoescape=True,
        trim_blocks=True,
        lstrip_blocks=True,
        undefined=jinja2.StrictUndefined,
    )
    plot = None
    if evidence and evidence.example:
        from dfc.driver.report.plots import comparison  # matplotlib is slow to import

        plot = comparison(evidence.example)
    return templates.get_template("report.html.j2").render(
        report=report,
        facts=facts(report),
        with_link=outline(report).get("With link"),
        resources={kind: RESOURCES[kind] for kind in report["capacity"]},
        sources={key: word for key, word in SOURCES.items() if key in report},
        evidence=evidence,
        plot=plot,
        drawings=drawings,
    )
