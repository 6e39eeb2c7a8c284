"""The `calibrate` job: sample, fit, judge, and append a version."""

import logging
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np
import pyarrow as pa

from plyscore.games.columns import with_columns
from plyscore.games.pools import Population, todays_ratings
from plyscore.jobs.commands.calibrate.alarm import judge_drift, with_intervals
from plyscore.jobs.commands.calibrate.fit import Fit
from plyscore.jobs.commands.calibrate.frame import SamplingFrame
from plyscore.jobs.commands.calibrate.page import calibration_page
from plyscore.jobs.errors import CallError, JobError, without_url_secrets
from plyscore.jobs.execution.executors import Executors
from plyscore.jobs.scored.reader import Scored
from plyscore.jobs.storage.locations import Location
from plyscore.jobs.storage.ownership import OutputFolder, owned_output
from plyscore.jobs.storage.records import calibration_names
from plyscore.strength.calibration.drift_intervals import DriftInterval
from plyscore.strength.calibration.fitting import LEAST_SAMPLES
from plyscore.strength.calibration.sampling import SampleDesign, commonest_pool, in_pool
from plyscore.strength.calibration.validation import HeldOutEstimates
from plyscore.strength.calibration.versions import (
    MODEL_FILE,
    REFERENCE_ONLY,
    CalibrationError,
    Version,
    calibration_json,
    read_versions,
)
from plyscore.strength.engine.budgets import OFF
from plyscore.strength.rounds import ROUND_COLUMNS

logger = logging.getLogger(__name__)


class Calibrated(NamedTuple):
    version: Version
    is_new: bool  # if not, an earlier run fitted it to the same sample
    intervals: dict[str, DriftInterval]  # of a new version, by time class


def _append(
    out: OutputFolder, versions: list[Version], sample: pa.Table, estimates: HeldOutEstimates | None
) -> None:
    """Write the last of the versions, with its sample and its page."""
    number = versions[-1].version
    sample_file, page_file = out.reserve(calibration_names(number))
    stored_sample = sample.drop_columns(list(ROUND_COLUMNS))
    stored_sample = stored_sample.append_column("version", pa.repeat(number, len(sample)))
    sample_file.write_parquet([stored_sample])
    estimate_rows = None if estimates is None else np.array(estimates)
    page_file.write(calibration_page(versions, sample, estimate_rows))
    out.write_record(calibration_json(versions))
    out.discard_unrecorded()


@dataclass(frozen=True)
class CalibrateJob:
    out: Location
    method: str
    design: SampleDesign
    pool: str | None = None
    priors: Mapping[str, Population] = field(default_factory=dict)
    most_drift: float | None = None
    address: str | None = None

    def __post_init__(self) -> None:
        if not 0 <= self.design.seed <= 2**31:
            raise CallError(f"--seed must be from 0 to {2**31:,}")
        if self.design.per_player < 1:
            raise CallError("--per-player must be at least 1")
        if not 10 <= self.design.per_stratum <= 100_000:
            raise CallError("--per-stratum must be from 10 to 100,000")
        if self.most_drift is not None and not 0 <= self.most_drift <= 10_000:
            raise CallError("--most-drift must be from 0 to 10,000 rating points")
        if self.most_drift is not None and self.method == REFERENCE_ONLY:
            raise CallError(
                f"--method {REFERENCE_ONLY} fits no scale that could drift. Leave out --most-drift"
            )

    def run(self, scored: Scored, population: Scored) -> Calibrated:
        """Add a version to OUT, unless it has one that was fitted to the same sample."""
        engine = scored.common_engine()
        model = scored.common_model_version()
        if engine.name == OFF and self.method != REFERENCE_ONLY:
            raise CallError(
                "games that were scored with --engine off have no move quality to fit. Score them "
                f"with an engine, or add --method {REFERENCE_ONLY} to fit only what sweep needs"
            )
        if self.priors and population.runs:
            raise CallError("--prior and --population both say who plays. Leave one of them out")

        with owned_output(self.out, "calibrate") as out:
            out.provenance = scored.provenance
            earlier = self._stored_versions(out)
            sample, who_plays = self._samples(scored, population, out)
            inputs = [without_url_secrets(location) for location in scored.locations]
            fit = Fit(self.method, engine, model, self.design.seed, sample, who_plays, inputs)

            digest = fit.digest()
            for version in earlier:
                if version.samples.digest == digest and version.pool == commonest_pool(sample):
                    return Calibrated(version, is_new=False, intervals={})
            try:
                version, estimates = fit.next_version(earlier)
            except CalibrationError as error:
                raise JobError(f"no calibration was made: {error}") from error
            intervals = judge_drift(self.out, earlier, version, sample, self.most_drift)
            version = with_intervals(version, intervals)
            _append(out, [*earlier, version], sample, estimates)
        return Calibrated(version, is_new=True, intervals=intervals)

    def _stored_versions(self, out: OutputFolder) -> list[Version]:
        record = out.read_record()
        try:
            return read_versions(record) if record else []
        except CalibrationError as error:
            raise CallError(f"cannot add to {self.out / MODEL_FILE}: {error}") from error

    def _samples(
        self, scored: Scored, population: Scored, out: OutputFolder
    ) -> tuple[pa.Table, pa.Table | Population | None]:
        """Return the sample of one pool, and who plays there if an option says."""
        with Executors(self.address) as executors:
            executor = executors.for_scored_bytes(scored.size + population.size)
            frame = SamplingFrame.of(scored, out, executor)
            drawn = frame.draw(self.design, needs_scores=scored.common_engine().name != OFF)
            pool = self.pool or commonest_pool(drawn)
            of_the_pool = in_pool(drawn, pool)
            sample = frame.with_measures(of_the_pool)

            everyone = None
            if population.runs:
                if population.files != scored.files:
                    frame = SamplingFrame.of(population, out, executor)
                drawn_from_all = frame.draw(self.design, needs_scores=False)
                everyone = frame.with_stored_figures(in_pool(drawn_from_all, pool))
                everyone = with_columns(everyone, {"elo": todays_ratings(everyone, "elo")})
        out.clear_work("calibrate")

        if len(sample) < len(drawn):
            left_out = len(drawn) - len(sample)
            logger.warning(
                "Leaving out %d sampled sides that are not of the pool %s.", left_out, pool
            )
        if self.priors:
            return sample, self._prior_of(pool)
        if everyone is not None and len(everyone) < LEAST_SAMPLES:
            raise JobError(f"--population has under {LEAST_SAMPLES} rated sides of the pool {pool}")
        return sample, everyone

    def _prior_of(self, pool: str | None) -> Population:
        if pool is None or pool not in self.priors:
            raise CallError(
                f"--prior is not for the pool of these games, which is {pool or 'unknown'}"
            )
        return self.priors[pool]
