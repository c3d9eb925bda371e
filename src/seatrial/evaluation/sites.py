"""Whether a gap holds from one held-out site to the next."""

import numpy as np

from seatrial.evaluation.results import Comparison, SiteGap
from seatrial.metrics.measures import metric_sign
from seatrial.stats.uncertainty import t_quantile
from seatrial.stats.verdicts import ALPHA

SITE_FIELD = "held out"


def compare_across_sites(comparison: Comparison) -> list[SiteGap]:
    """Each site counts as one draw of other waters, so the interval is Student's, with Bonferroni's correction.

    That holds though the sites differ in size (Ibragimov and Müller, 2010). Counts of a few objects can agree exactly,
    so it is never narrower than the interval for these very sites.
    """
    overall = {(pair.a, pair.b): pair for pair in comparison.pairs}
    gaps: dict[tuple[str, str], list[float]] = {}
    for site in comparison.slices:
        for pair in site.pairs if site.field == SITE_FIELD else ():
            gaps.setdefault((pair.a, pair.b), []).append(pair.difference)
    results = []
    for (a, b), by_site in gaps.items():
        values = np.array(by_site)
        pair = overall[a, b]
        if len(values) < 2 or pair.high is None:
            continue
        quantile = t_quantile(len(values) - 1, ALPHA / comparison.count_tests())
        half_width = float(quantile * values.std(ddof=1) / np.sqrt(len(values)))
        half_width = max(half_width, pair.high - pair.difference)
        mean = float(values.mean())
        leads = metric_sign(comparison.metric) * values
        results.append(
            SiteGap(
                a=a,
                b=b,
                sites=len(values),
                a_ahead=int((leads > 0).sum()),
                b_ahead=int((leads < 0).sum()),
                mean=mean,
                low=mean - half_width,
                high=mean + half_width,
            )
        )
    return results
