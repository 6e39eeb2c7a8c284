"""The `calibrate` job: sample, fit, judge, and append a version."""

from dataclasses import dataclass
from functools import partial

import pyarrow as pa

from plyscore.games.jit import Array
from plyscore.jobs.commands.calibrate.fit import REFERENCE_ONLY, Fit
from plyscore.jobs.commands.calibrate.page import calibration_page
from plyscore.jobs.commands.samples import commonest_pool, draw_sample, in_pool
from plyscore.jobs.errors import CallError, JobError, explained
from plyscore.jobs.execution.workers import Workers
from plyscore.jobs.scored.reader import Scored
from plyscore.jobs.storage.lease import leased
from plyscore.jobs.storage.locations import Location
from plyscore.jobs.storage.scratch import Scratch
from plyscore.jobs.storage.tables import parquet_bytes
from plyscore.jobs.views.terminal import caution, say
from plyscore.strength.calibration.fitting import LEAST_SAMPLES
from plyscore.strength.calibration.sampling import Design
from plyscore.strength.calibration.versions import (
    MODEL_FILE,
    CalibrationError,
    Version,
    calibration_json,
    read_versions,
)
from plyscore.strength.engine.budgets import OFF
from plyscore.strength.fairplay.reference import LEAST_SIDES


def _show(new: Version) -> None:
    pool = new.pool or "unknown"
    say(f"Version {new.version}: {new.engine}, pool {pool}, {new.samples.sides:,} sides")
    if errors := new.held_out:
        say(f"  held-out error {errors.mae:.0f}; guessing the mean gives {errors.mae_of_mean:.0f}")
        say(f"  one SE holds {errors.within_se:.0%} of true ratings")
    if drift := new.drift:
        size = f"{drift.mean:+.0f} on average, {drift.mean_absolute:.0f} in size"
        say(f"  drift from version {drift.from_version}: {size}")
    if not new.reference:
        say(f"  no reference for sweep, which needs {LEAST_SIDES} sides")


@dataclass(frozen=True)
class CalibrateJob:
    out: Location
    method: str
    design: Design
    pool: str | None = None
    address: str | None = None

    def run(self, scored: Scored, population: Scored) -> None:
        engine, model = scored.one_engine(), scored.one_model()
        if engine.name == OFF and self.method != REFERENCE_ONLY:
            raise CallError(
                "games scored with --engine off have no move quality to fit: score them with an "
                f"engine, or add --method {REFERENCE_ONLY} to fit only what sweep needs"
            )
        with leased(self.out):
            versions = self._versions()
            fit = Fit(self.method, engine, model, self.design.seed, *self._draw(scored, population))
            counts = fit.counts()
            if same := [old for old in versions if old.samples.digest == counts.digest]:
                say(f"Nothing to add: version {same[0].version} was fitted to the same sample.")
                return
            try:
                version, estimates = fit.next_version(versions, counts)
            except CalibrationError as error:
                raise JobError(f"no calibration was made: {error}") from None
            self._append(versions, version, fit.sample, estimates)

    def _versions(self) -> list[Version]:
        location = self.out / MODEL_FILE
        with explained(f"read {location}"):
            try:
                return read_versions(location.read()) if location.info() else []
            except CalibrationError as error:
                raise CallError(f"cannot add to {location}: {error}") from None

    def _draw(self, scored: Scored, population: Scored) -> tuple[pa.Table, pa.Table | None]:
        """The sample of one pool, and that of the population if one is given."""
        try:
            with Workers(self.address) as workers:
                mapper = workers.for_bytes(scored.size + population.size)
                draw = partial(draw_sample, design=self.design, out=self.out, mapper=mapper)
                drawn = draw(scored, needs_quality=scored.one_engine().name != OFF)
                everyone = draw(population, needs_quality=False) if population.runs else None
        finally:
            with explained(f"write to {self.out}", JobError):
                Scratch(self.out, "calibrate", "").clear()
        sample = in_pool(drawn, pool := self.pool or commonest_pool(drawn))
        if others := len(drawn) - len(sample):
            caution(f"Leaving out {others:,} sampled sides that are not of the pool {pool}")
        if everyone is not None and len(everyone := in_pool(everyone, pool)) < LEAST_SAMPLES:
            raise JobError(f"--population has under {LEAST_SAMPLES} rated sides of the pool {pool}")
        return sample, everyone

    def _append(
        self, versions: list[Version], new: Version, sample: pa.Table, estimates: Array | None
    ) -> None:
        page = self.out / f"version-{new.version}.html"
        drawn = calibration_page([*versions, new], sample, estimates)
        with explained(f"write to {self.out}", JobError):
            samples = self.out / "samples" / f"version-{new.version}.parquet"
            numbered = sample.append_column("version", pa.repeat(new.version, len(sample)))
            samples.write(parquet_bytes(numbered), scratch=self.out)
            page.write(drawn)
            (self.out / MODEL_FILE).write(calibration_json([*versions, new]))
        _show(new)
        say(f"Calibration: {self.out / MODEL_FILE}")
        say(f"Plots: {page}")
