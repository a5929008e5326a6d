"""These functions read what an open report has drawn."""


def charts(page):
    """Return the ids of the charts that are shown, in order."""
    return page.eval_on_selector_all(
        "figure:not([hidden]) .js-plotly-plot:has(.main-svg)", "all => all.map(chart => chart.id)"
    )


def traces(page, chart):
    return page.evaluate(f"document.getElementById('{chart}').data")


def heat(page):
    """Return the values of the first heat map, a list for each of its rows."""
    return traces(page, "heat-map")[0]["z"]


def note(page, chart):
    """Return what a chart's caption says under its title."""
    return page.inner_text(f"#{chart}-figure figcaption span")
