"""report.html: one file that opens offline."""

from collections.abc import Mapping
from typing import Any

import jinja2

from dfc.driver.design import Design
from dfc.driver.summary import RESOURCES, SOURCES, facts
from dfc.driver.tissues import TissueDesign


def report_page(design: Design, report: Mapping[str, Any]) -> str:
    templates = jinja2.Environment(
        loader=jinja2.PackageLoader("dfc.driver", "."),
        autoescape=True,
        trim_blocks=True,
        lstrip_blocks=True,
        undefined=jinja2.StrictUndefined,
    )
    evidence = design.evidence if isinstance(design, TissueDesign) else None
    plot = None
    if evidence and evidence.example:
        from dfc.driver.plots import comparison  # matplotlib is slow to import

        plot = comparison(evidence.example)
    return templates.get_template("report.html.j2").render(
        report=report,
        facts=facts(report),
        resources=RESOURCES,
        sources={key: word for key, word in SOURCES.items() if key in report},
        evidence=evidence,
        plot=plot,
        drawings=design.drawings(),
    )
