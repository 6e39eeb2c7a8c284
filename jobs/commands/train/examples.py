"""Making examples from the input of `train`: reading, shuffling and holding players out."""

import logging
from collections.abc import Iterator
from functools import partial
from typing import NamedTuple

import pyarrow as pa
import pyarrow.compute as pc
import ray
from ray.data import DataContext, Dataset

from plyscore.jobs.commands.corpus import Corpus, Reader
from plyscore.jobs.commands.train.lesson import Lesson
from plyscore.jobs.commands.train.views import views_of, with_views
from plyscore.jobs.errors import CallError
from plyscore.jobs.execution.ray_datasets import read_tables, tables_of
from plyscore.jobs.execution.ray_executor import WHOLE_BLOCKS
from plyscore.jobs.storage.locations import Location
from plyscore.ratingnet.catalogue import CAUSAL_MODELS, LARGE, PUZZLES
from plyscore.ratingnet.puzzles.rater import parse_puzzles
from plyscore.ratingnet.training.counts import has_view
from plyscore.ratingnet.training.maia_games import games_for_maia
from plyscore.ratingnet.training.selection import (
    LEAST_EXAMPLES,
    mislabelled_sources,
    scale_faults,
    training_table,
)
from plyscore.ratingnet.training.statistics import TrainingStatistics
from plyscore.ratingnet.training.tasks import (
    GameTask,
    PuzzleTask,
    Task,
    TaughtCausalTask,
    TaughtPaperTask,
)
from plyscore.strength.quality.centipawns import with_embedded_scores

logger = logging.getLogger(__name__)

# The statistics of the input come from a sample of this size.
_MOST_SURVEYED = 500_000
_MOST_VALIDATED = 10_000


class Examples(NamedTuple):
    task: Task
    training: Dataset
    validation: pa.Table


def prepare(lesson: Lesson, corpus: Corpus, seed: int, work: Location, device: str) -> Examples:
    """Read and shuffle the examples, and divide them into those to train and to validate on."""
    # Without a fixed order, the same seed would not give the same shuffle.
    DataContext.get_current().execution_options.preserve_order = True
    read = _rated_puzzles if lesson.kind == PUZZLES else _rated_games
    examples = read_tables(corpus.readers, read).materialize()
    if examples.count() < LEAST_EXAMPLES:
        raise CallError(
            f"the input has {examples.count()} rated examples, and training needs "
            f"{LEAST_EXAMPLES}. A game must be a rated one between people, with both ratings"
        )
    examples = examples.random_shuffle(seed=seed).materialize()
    sample = pa.concat_tables(tables_of(examples.limit(_MOST_SURVEYED)))
    usable = pc.scalar(True) if lesson.kind == PUZZLES else _with_true_ratings(lesson, sample)
    sample = sample.filter(usable)
    _check_references(lesson, sample)

    if lesson.maia:
        chosen = games_for_maia(sample, lesson.references, lesson.maia.most_games)
        views = views_of(chosen, lesson.maia.files, lesson.maia.cache or work, device)
        sample = with_views(sample, views)
        examples = examples.map_batches(partial(_with_shared_views, ray.put(views)), **WHOLE_BLOCKS)

    task = _task(lesson, sample)
    validation = _validation(lesson, task, sample)
    # A paper model's teacher labels any game, whatever its tags say.
    wanted = pc.scalar(True) if isinstance(task, TaughtPaperTask) else usable
    training = examples.map_batches(partial(_training_rows, task, wanted), **WHOLE_BLOCKS)
    return Examples(task, training.materialize(), validation)


def _with_shared_views(views: "ray.ObjectRef[pa.Table]", games: pa.Table) -> pa.Table:
    return with_views(games, ray.get(views))


def _rated_puzzles(read: Reader) -> Iterator[pa.Table]:
    for puzzles in map(parse_puzzles, read()):
        yield puzzles.filter(pc.and_(puzzles["reason"].is_null(), puzzles["rating"].is_valid()))


def _rated_games(read: Reader) -> Iterator[pa.Table]:
    for games in read():
        is_scored = "evals" in games.column_names
        yield training_table(games if is_scored else with_embedded_scores(games))


def _training_rows(task: Task, wanted: pc.Expression, table: pa.Table) -> pa.Table:
    rows = table.filter(~task.held_out(table)).filter(wanted)
    return task.with_evidence(rows) if isinstance(task, TaughtCausalTask) else rows


def _with_true_ratings(lesson: Lesson, sample: pa.Table) -> pc.Expression:
    """Return the condition for a game whose ratings can be learned, and say what fails it."""
    unknown = sample["pool"].null_count
    usable = pc.scalar(True)
    if 0 < unknown < len(sample):
        if not lesson.pool:
            raise CallError(
                f"{unknown:,} games are of no known pool, and others name theirs. Give --pool"
            )
        logger.warning("Not learning the ratings of games that Lichess imported: %d", unknown)
        usable = pc.field("pool").is_valid()
    for source in mislabelled_sources(sample):
        logger.warning(
            "Not learning the ratings of %s, as its higher rated players do not win more often.",
            source,
        )
        usable &= pc.field("source") != source
    sample = sample.filter(usable)
    if not len(sample):
        raise CallError("no input has ratings that belong to its games")
    return usable & pc.field("rating_scale").isin(_scales_to_learn(lesson, sample))


def _scales_to_learn(lesson: Lesson, sample: pa.Table) -> list[str]:
    """Return the scales that the sample can teach, and say why each other one is left out."""
    faults = scale_faults(sample)
    scales = [scale for scale, fault in faults.items() if not fault]
    if not scales:
        raise CallError(f"the input cannot teach a scale: {next(iter(faults.values()))}")
    if lesson.kind not in CAUSAL_MODELS:
        scales = [_scale_of_a_paper_model(lesson, scales)]
    for scale, fault in faults.items():
        if scale not in scales:
            reason = fault or f"a {lesson.kind} model has one scale"
            logger.warning("Not learning the scale %s, because %s.", scale, reason)
    unused_priors = lesson.populations.keys() - set(scales)
    if unused_priors:
        raise CallError(f"--prior names {min(unused_priors)}, but that scale is not learned")
    return scales


def _scale_of_a_paper_model(lesson: Lesson, scales: list[str]) -> str:
    """Return the teacher's first scale, or else the commonest that the input can teach."""
    if not lesson.teacher:
        return scales[0]
    teachers_scale = lesson.teacher.scales[0]
    if teachers_scale not in scales:
        raise CallError(
            f"a taught {lesson.kind} model learns its teacher's scale, {teachers_scale}, and needs "
            f"{LEAST_EXAMPLES} games of that pool by varied players. Add them, or leave out "
            "--teacher"
        )
    return teachers_scale


def _check_references(lesson: Lesson, sample: pa.Table) -> None:
    sources = sample["source"].unique().to_pylist()
    if lesson.references and not set(lesson.references) & set(sources):
        raise CallError("no example comes from a --reference file. Give it as INPUT too")


def _task(lesson: Lesson, sample: pa.Table) -> Task:
    if lesson.kind == PUZZLES:
        return PuzzleTask.of(sample, lesson.references)
    statistics = TrainingStatistics.of(sample, lesson.references, lesson.populations)
    if not lesson.teacher:
        return GameTask(statistics)
    if lesson.kind not in CAUSAL_MODELS:
        return TaughtPaperTask(statistics, lesson.teacher)
    unknown_scales = statistics.scales.keys() - set(lesson.teacher.scales)
    if unknown_scales:
        raise CallError(f"--teacher has no scale {min(unknown_scales)}. Leave those games out")
    return TaughtCausalTask(statistics, lesson.teacher)


def _validation(lesson: Lesson, task: Task, sample: pa.Table) -> pa.Table:
    """Return the held-out rows of the reference sources."""
    held_out = task.held_out(sample)
    is_validated = held_out & task.is_reference(sample)
    if lesson.kind == LARGE:  # Its interval must be that of games which Maia has read.
        is_validated &= has_view(sample)
    if not is_validated.any() or held_out.all():
        raise CallError("the input has too few players to hold some out. Add more games")
    return sample.filter(is_validated)[:_MOST_VALIDATED]
