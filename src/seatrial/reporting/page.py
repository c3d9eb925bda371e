"""The report: one HTML file with no scripts and nothing to fetch."""

from jinja2 import Environment, PackageLoader, StrictUndefined

from seatrial.messages import count, some
from seatrial.reporting import charts, sentences, study_tables
from seatrial.reporting.results import StudyResult
from seatrial.reporting.tables import comparison_tables, split_table


def render(result: StudyResult) -> str:
    comparison = result.comparison
    environment = Environment(loader=PackageLoader("seatrial.reporting"), autoescape=True, undefined=StrictUndefined)
    return environment.get_template("report.html").render(
        result=result,
        count=count,
        some=some,
        headline=sentences.headline(comparison),
        basis=sentences.basis(comparison),
        details=sentences.details(comparison),
        ranking_chart=charts.ranking_chart(comparison),
        difference_chart=comparison.pairs and charts.difference_chart(comparison),
        training_chart=charts.training_chart(result),
        verdict_tables=comparison_tables(comparison),
        scores=study_tables.scores_table(result),
        splits=split_table(result.data.splits),
        runs=study_tables.runs_table(result),
        settings=study_tables.settings_table(result),
    )
