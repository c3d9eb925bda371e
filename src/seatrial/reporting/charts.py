"""Figures as inline SVG."""

import altair as alt
import vl_convert

from seatrial.reporting.results import StudyResult
from seatrial.reporting.sentences import metric_label, ranking
from seatrial.stats.comparison import Comparison

_INK, _SEED, _BAND = "#14476b", "#d9822b", "#e4ebf0"
_WIDTH, _ROW = 340, 34


def _svg(chart: alt.TopLevelMixin) -> str:
    styled = chart.configure(background="transparent", font="Helvetica, Arial, sans-serif").configure_view(stroke=None)
    styled = styled.configure_axis(labelFontSize=12, titleFontSize=12, titleFontWeight="normal", gridColor="#e9edf0")
    return vl_convert.vegalite_to_svg(
        styled.configure_legend(labelFontSize=12).to_dict(validate=False), allowed_base_urls=[]
    )


def _intervals(rows: list[dict], title: str, zero: bool) -> alt.LayerChart | alt.FacetChart:
    """Rows have a `name`, a `value`, and a `low` and `high` that may be None."""
    names = alt.Y(
        "name:N", sort=None, title=None, axis=alt.Axis(labelLimit=220, ticks=False, domain=False, labelPadding=8)
    )
    base = alt.Chart(alt.InlineData(values=rows)).encode(y=names)
    across = alt.X("value:Q", title=title, scale=alt.Scale(zero=zero, padding=12), axis=alt.Axis(tickCount=5))
    line = base.mark_rule(color=_INK, strokeWidth=2.5).encode(x=alt.X("low:Q", title=title), x2="high:Q")
    return alt.layer(base.mark_circle(color=_INK, size=110, opacity=1).encode(x=across), line).properties(
        width=_WIDTH, height=_ROW * len(rows)
    )


def ranking_chart(comparison: Comparison) -> str:
    models = {name: comparison.models[name] for name in ranking(comparison)}
    rows = [{"name": name, "value": m.mean, "low": m.low, "high": m.high} for name, m in models.items()]
    seeds = alt.Chart(
        alt.InlineData(values=[{"name": name, "value": s} for name, m in models.items() for s in m.scores])
    )
    marks = seeds.mark_point(color=_SEED, size=30, yOffset=10).encode(x="value:Q", y=alt.Y("name:N", sort=None))
    return _svg(_intervals(rows, metric_label(comparison.metric), zero=False) + marks)


def difference_chart(comparison: Comparison) -> str:
    rows = [
        {"name": f"{p.a} \u2212 {p.b}", "value": p.difference, "low": p.low, "high": p.high} for p in comparison.pairs
    ]
    margin = alt.Chart(alt.InlineData(values=[{"low": -comparison.margin, "high": comparison.margin, "value": 0}]))
    title = f"Difference in {metric_label(comparison.metric)}"
    band = margin.mark_rect(color=_BAND).encode(x=alt.X("low:Q", title=title), x2="high:Q")
    level = margin.mark_rule(color="#5b6b77").encode(x=alt.X("value:Q", title=title))
    return _svg(
        alt.layer(band, level, _intervals(rows, title, zero=True)).properties(width=_WIDTH, height=_ROW * len(rows))
    )


def training_chart(result: StudyResult) -> str | None:
    rows = [
        {"entry": name, "run": run.source, "epoch": epoch.epoch, "score": epoch.validation["map50"]}
        for name, entry in result.entries.items()
        for run in entry.runs
        if run.training
        for epoch in run.training.history[:: -max(len(run.training.history) // 100, 1)]
    ]
    if not rows:
        return None
    lines = alt.Chart(alt.InlineData(values=rows)).mark_line(strokeWidth=1.3, opacity=0.85)
    return _svg(
        lines.encode(
            x=alt.X("epoch:Q", title="Epoch", axis=alt.Axis(tickMinStep=1, tickCount=8)),
            y=alt.Y("score:Q", title="Validation mAP50"),
            color=alt.Color("entry:N", title=None, sort=None),
            detail="run:N",
        ).properties(width=_WIDTH + 100, height=200)
    )
