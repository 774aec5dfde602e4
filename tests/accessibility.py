"""Checks of a page that hold for every reader."""

from pathlib import Path

AXE = Path(__file__).parents[1] / "build" / "axe" / "axe.min.js"


def faults(page):
    """At a desktop's and a phone's width: axe's serious ones, if axe is here, and small targets."""
    found, before = [], page.viewport_size
    if AXE.exists():
        page.evaluate(AXE.read_text(encoding="utf-8"))
    for width in (1200, 360):
        page.set_viewport_size({"width": width, "height": 700})
        violations = page.evaluate("window.axe?.run().then(r => r.violations)") or []
        serious = (each for each in violations if each["impact"] in ("serious", "critical"))
        found += [(width, each["id"], each["nodes"][0]["html"]) for each in serious]
        found += ["it scrolls sideways"] * (page.evaluate("document.body.scrollWidth") > width)
    found += page.locator("button, select, textarea, summary, label, form > input").evaluate_all(
        """all => all.filter(each => each.checkVisibility())
            .filter(each => Math.min(each.offsetWidth, each.offsetHeight) < 44)
            .map(each => each.outerHTML)"""
    )
    page.set_viewport_size(before)
    return found
