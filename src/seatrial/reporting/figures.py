"""A chart with its caption, and the look that all charts share."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import altair as alt
import vl_convert

INK, SEED, BAND = "#14476b", "#d9822b", "#e4ebf0"
WIDTH = 340
MOST_SERIES = 8
_SERIES = ["#14476b", "#d9822b", "#2a9d8f", "#b5446e", "#7a68b3", "#6b8e23", "#56b4e9", "#8c6d4f"]


class Figure(NamedTuple):
    title: str
    caption: str
    chart: Any

    def _spec(self) -> dict[str, Any]:
        styled = self.chart.configure(background="white", font="Helvetica, Arial, sans-serif").configure_view(
            stroke=None
        )
        styled = styled.configure_axis(
            labelFontSize=12, titleFontSize=12, titleFontWeight="normal", gridColor="#e9edf0"
        )
        return styled.configure_legend(labelFontSize=12, labelLimit=WIDTH).to_dict(validate=False)

    def svg(self) -> str:
        return vl_convert.vegalite_to_svg(self._spec(), allowed_base_urls=[])

    def pdf(self) -> bytes:
        return vl_convert.vegalite_to_pdf(self._spec(), allowed_base_urls=[])


def chart_of(rows: list[dict]) -> Any:
    return alt.Chart({"values": rows})


def names_down(field: str = "name") -> alt.Y:
    axis = alt.Axis(labelLimit=220, ticks=False, domain=False, labelPadding=8)
    return alt.Y(f"{field}:N", sort=None, title=None, axis=axis)


def rows_high(count: int) -> int:
    return count * (32 if count <= 8 else 20)


def coloured(names: Sequence[str], field: str = "name") -> alt.Color:
    columns = 3 if max(map(len, names), default=0) <= 14 else 1
    legend = alt.Legend(orient="bottom", columns=columns, symbolOpacity=1)
    return alt.Color(f"{field}:N", title=None, scale=alt.Scale(domain=list(names), range=_SERIES), legend=legend)


def lines(rows: list[dict], x: alt.X, y: alt.Y, **mark: Any) -> Any:
    """One line for each `name`, and for each `run` within it."""
    names = list(dict.fromkeys(row["name"] for row in rows))
    drawn = chart_of(rows).mark_line(**{"strokeWidth": 1.8, "clip": True, **mark})
    return drawn.encode(x=x, y=y, color=coloured(names), detail="run:N").properties(width=WIDTH + 60, height=220)
