"""Upright and oriented boxes."""

from dataclasses import replace

from msgspec.structs import asdict

from seatrial.evaluation.benchmark import EvaluatedEntry, EvaluatedRun
from seatrial.evaluation.box_comparison import compare_boxes
from seatrial.evaluation.coverage import explain_if_partial
from seatrial.evaluation.details import BoxScore, Details, compute_details
from seatrial.evaluation.loading import load_evaluation
from seatrial.evaluation.operating_points import Aims
from seatrial.evaluation.parts import pool
from seatrial.evaluation.population import describe_population
from seatrial.evaluation.request import Request
from seatrial.evaluation.results import Comparison
from seatrial.evaluation.slices import score_slices
from seatrial.evaluation.tasks.task import Task, refuse_options
from seatrial.messages import abbreviate, note, option, pluralise
from seatrial.metrics.measures import Metric
from seatrial.metrics.oriented import measure_overlaps
from seatrial.metrics.scores import summarise
from seatrial.metrics.ultralytics_rules import UltralyticsScore, score_as_ultralytics
from seatrial.options.scoring import CompareOptions, DetailOptions
from seatrial.stats.resampling import Clusters

_NOT_ULTRALYTICS = (
    "details",
    "validation",
    "confidence",
    "iou",
    "max_detections",
    "precision_floor",
    "false_alarm_ceiling",
    "by",
)


def _note_doubts(run: EvaluatedRun, trained_here: bool) -> None:
    benchmark = run.benchmark
    leaked = benchmark.truth.images.path[benchmark.leaked].tolist()
    if leaked:
        note(
            f"The scores are flattered by {pluralise(len(leaked), 'image')} whose scene or group was seen in "
            f"training: {abbreviate(leaked)}."
        )
    evidence = None if trained_here else explain_if_partial(run)
    if evidence:
        note(f"{evidence} Their objects count as missed.")
    scores = run.detections.score
    if len(scores) and benchmark.config.confidence <= 1 and (scores.min() < 0 or scores.max() > 1):
        note(
            f"{run.source}: the scores run from {scores.min():.4g} to {scores.max():.4g}. Precision and recall count "
            f"those from {benchmark.config.confidence:g}; set that with {option('confidence')}."
        )


def _find_clusters(run: EvaluatedRun, request: Request) -> Clusters:
    entries = {"": EvaluatedEntry([[run]])}
    return describe_population([run.benchmark], Metric("recall"), entries, request.grouping.infer_groups).clusters


def _compute_details(run: EvaluatedRun, options: DetailOptions, clusters: Clusters) -> Details:
    if not run.validation:
        note(
            "With no predictions for validation data, each fifth of the groups is counted at a threshold chosen on "
            f"the rest. Give them with {option('validation')}."
        )
    aims = Aims(options.precision_floor, options.false_alarm_ceiling)
    return compute_details(run.test, run.validation, aims, clusters)


def _score(request: Request, options: DetailOptions) -> BoxScore | UltralyticsScore:
    refuse_options("boxes", ["colours"], request)
    if options.rules != "coco":
        refuse_options("Ultralytics' rules", _NOT_ULTRALYTICS, request, options)
    needs_groups = options.details or bool(request.scoring.by)
    evaluation = load_evaluation(replace(request, keep_leaks=True), needs_groups)
    [entry] = evaluation.entries.values()
    [run] = entry.runs
    benchmark = run.benchmark
    oriented = benchmark.config.overlap != "upright"
    _note_doubts(run, entry.trained_here)
    if options.rules != "coco":
        detections = run.detections.on_images(benchmark.rows)
        overlap = "probiou" if oriented else "upright"
        trapezoids = options.rules == "ultralytics-8.4.190"
        return score_as_ultralytics(benchmark.test_set, detections, overlap, trapezoids, [])

    leak_free = replace(run, benchmark=replace(benchmark, keep_leaks=False))
    has_both = benchmark.leaked.any() and leak_free.benchmark.rows.any()
    clusters = _find_clusters(run, request) if needs_groups else None
    return BoxScore(
        **asdict(summarise(run.test, benchmark.rare)),
        overlaps=measure_overlaps(run.test) if oriented else None,
        details=_compute_details(run, options, clusters) if clusters and options.details else None,
        slices=score_slices(pool(evaluation.entries, clusters), evaluation.slices) if clusters else [],
        predictions=run.source,
        truth=str(benchmark.truth.source),
        lowest_score=float(run.detections.score.min()) if len(run.detections) else None,
        leaked_images=benchmark.truth.images.path[benchmark.leaked].tolist(),
        without_leaks=summarise(leak_free.test, benchmark.rare) if has_both else None,
    )


def _compare(request: Request, options: CompareOptions) -> Comparison:
    refuse_options("boxes", ["colours"], request)
    return compare_boxes(load_evaluation(request), request, options).comparison


TASK = Task(("boxes", "oriented"), lambda _: True, _score, _compare, has_details=True)
