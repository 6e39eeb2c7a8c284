"""The `calibrate` job: sample, fit, judge, and append a version."""

import logging
from collections.abc import Mapping
from dataclasses import dataclass, field

import pyarrow as pa

from plyscore.games.jit import Array
from plyscore.games.pools import Population
from plyscore.jobs.commands.calibrate.fit import Fit
from plyscore.jobs.commands.calibrate.page import calibration_page
from plyscore.jobs.commands.samples import commonest_pool, draw_sample, in_pool
from plyscore.jobs.errors import CallError, JobError, without_url_secrets
from plyscore.jobs.execution.executors import Executors
from plyscore.jobs.scored.reader import Scored
from plyscore.jobs.storage.locations import Location
from plyscore.jobs.storage.ownership import OutputFolder, owned_output
from plyscore.jobs.storage.records import calibration_names
from plyscore.jobs.storage.tables import parquet_bytes
from plyscore.jobs.views.terminal import emit, say
from plyscore.strength.calibration.fitting import LEAST_SAMPLES
from plyscore.strength.calibration.sampling import SampleDesign
from plyscore.strength.calibration.versions import (
    MODEL_FILE,
    REFERENCE_ONLY,
    CalibrationError,
    Version,
    calibration_json,
    read_versions,
)
from plyscore.strength.engine.budgets import OFF
from plyscore.strength.fairplay.move_model import move_model
from plyscore.strength.fairplay.reference import LEAST_SIDES
from plyscore.strength.rounds import ROUND_COLUMNS

logger = logging.getLogger(__name__)


def _show(new: Version) -> None:
    pool = new.pool or "unknown"
    say(f"Version {new.version}: {new.engine}, pool {pool}, {new.samples.sides:,} sides")
    if errors := new.held_out:
        say(f"  held-out error {errors.mae:.0f}; guessing the mean gives {errors.mae_of_mean:.0f}")
        say(f"  one SE holds {errors.within_se:.0%} of true ratings")
    if drift := new.drift:
        size = f"{drift.mean:+.0f} on average, {drift.mean_absolute:.0f} in size"
        say(f"  drift from version {drift.from_version}: {size}")
        for name, of_class in drift.by_time_class.items():
            sizes = f"{of_class.like_for_like:+.0f} like for like, {of_class.mean:+.0f} in all"
            say(f"    {name}: {sizes}")
    if not new.reference:
        say(f"  it has no reference for sweep, which needs {LEAST_SIDES} sides")


@dataclass(frozen=True)
class CalibrateJob:
    out: Location
    method: str
    design: SampleDesign
    pool: str | None = None
    address: str | None = None
    priors: Mapping[str, Population] = field(default_factory=dict)

    def run(self, scored: Scored, population: Scored) -> None:
        engine, model = scored.common_engine(), scored.common_model_version()
        if engine.name == OFF and self.method != REFERENCE_ONLY:
            raise CallError(
                "games that were scored with --engine off have no move quality to fit. Score them "
                f"with an engine, or add --method {REFERENCE_ONLY} to fit only what sweep needs"
            )
        if self.priors and population.runs:
            raise CallError("--prior and --population both say who plays. Leave one of them out")
        with owned_output(self.out, "calibrate") as out:
            versions = self._versions(out)
            samples = self._draw(scored, population, out)
            inputs = list(map(without_url_secrets, scored.locations))
            fit = Fit(self.method, engine, model, self.design.seed, *samples, inputs)
            counts = fit.counts()
            if same := [old for old in versions if old.samples.digest == counts.digest]:
                if not self._emit_summary(same[0], is_new=False):
                    say(f"Nothing to add: version {same[0].version} was fitted to the same sample.")
                return
            try:
                version, estimates = fit.next_version(versions, counts)
            except CalibrationError as error:
                raise JobError(f"no calibration was made: {error}") from error
            self._append(out, [*versions, version], fit.sample, estimates)

    def _versions(self, out: OutputFolder) -> list[Version]:
        try:
            return read_versions(data) if (data := out.read_record()) else []
        except CalibrationError as error:
            raise CallError(f"cannot add to {self.out / MODEL_FILE}: {error}") from error

    def _draw(
        self, scored: Scored, population: Scored, out: OutputFolder
    ) -> tuple[pa.Table, pa.Table | Population | None]:
        """Return the sample of one pool, and its population if one is given."""
        with Executors(self.address) as executors:
            executor = executors.for_scored_bytes(scored.size + population.size)

            def draw(runs: Scored, needs_quality: bool) -> pa.Table:
                folder = out.work_folder(
                    "calibrate", runs.digest(needs_quality, move_model().version)
                )
                return draw_sample(runs, self.design, needs_quality, folder, executor)

            drawn = draw(scored, needs_quality=scored.common_engine().name != OFF)
            everyone = draw(population, needs_quality=False) if population.runs else None
        out.clear_work("calibrate")
        sample = in_pool(drawn, pool := self.pool or commonest_pool(drawn))
        if others := len(drawn) - len(sample):
            logger.warning(
                "Leaving out %d sampled sides that are not of the pool %s.", others, pool
            )
        if pool and pool in self.priors:
            return sample, self.priors[pool]
        if self.priors:
            raise CallError(
                f"--prior is not for the pool of these games, which is {pool or 'unknown'}"
            )
        if everyone is not None and len(everyone := in_pool(everyone, pool)) < LEAST_SAMPLES:
            raise JobError(f"--population has under {LEAST_SAMPLES} rated sides of the pool {pool}")
        return sample, everyone

    def _append(
        self, out: OutputFolder, versions: list[Version], sample: pa.Table, estimates: Array | None
    ) -> None:
        """Write the last of the versions, with its sample and its page."""
        new = versions[-1]
        sample_file, page = out.reserve(calibration_names(new.version))
        numbered = sample.drop_columns(["run", *ROUND_COLUMNS]).append_column(
            "version", pa.repeat(new.version, len(sample))
        )
        sample_file.write(parquet_bytes(numbered))
        page.write(calibration_page(versions, sample, estimates))
        out.write_record(calibration_json(versions))
        out.discard_unrecorded()
        if not self._emit_summary(new, is_new=True):
            _show(new)
            say(f"Calibration: {self.out / MODEL_FILE}")
            say(f"Plots: {page.location}")

    def _emit_summary(self, version: Version, is_new: bool) -> bool:
        figures = version.model_dump(mode="json", exclude={"scale", "reference"})
        return emit("summary", out=str(self.out), is_new=is_new, **figures)
