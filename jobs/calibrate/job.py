"""The `calibrate` job: sample, fit, judge, and append a version."""

import hashlib
from collections import Counter
from dataclasses import dataclass
from datetime import UTC, datetime
from functools import partial

import numpy as np
import pyarrow as pa

from games.columns import floats
from games.jit import Array
from jobs.calibrate.page import calibration_page
from jobs.calibrations import PAWNBOOK
from jobs.errors import CallError, JobError
from jobs.execution.workers import Workers
from jobs.files.lease import leased
from jobs.files.parquet import parquet_bytes
from jobs.files.scored import Scored
from jobs.files.scratch import Scratch
from jobs.files.storage import Location, explained
from jobs.samples import commonest_pool, draw_sample, in_pool
from jobs.views.terminal import caution, say
from strength.budgets import OFF
from strength.calibration import (
    MODEL_FILE,
    CalibrationError,
    Drift,
    HeldOut,
    SampleCounts,
    Setting,
    Version,
    calibration_json,
    read_versions,
)
from strength.fairplay.reference import LEAST_SIDES, fit_reference
from strength.fitting import (
    LEAST_SAMPLES,
    check_enough,
    fit_pawnbook,
    fit_scale,
    held_out_errors,
    held_out_estimates,
)
from strength.sampling import Design
from strength.scales import Scale

REFERENCE_ONLY = "reference"
_LARGEST_SHARE = 0.99  # of the error of guessing the mean; luck can gain the rest


def _drift(earlier: list[Version], scale: Scale, sample: pa.Table) -> Drift | None:
    for version in reversed(earlier):
        if version.scale:
            change = scale.estimate(sample)[0] - version.scale.estimate(sample)[0]
            mean, size = np.average([change, np.abs(change)], 1, floats(sample["weight"])).round(1)
            return Drift(from_version=version.version, mean=mean, mean_absolute=size)
    return None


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
            self._calibrate(scored, population, engine, model)

    def _calibrate(self, scored: Scored, population: Scored, engine: Setting, model: str) -> None:
        versions = self._versions()
        sample, everyone = self._draw(scored, population)
        counts = self._counts(sample, everyone, (engine, model))
        if same := [version for version in versions if version.samples.digest == counts.digest]:
            say(f"Nothing to add: version {same[0].version} was fitted to the same sample.")
            return
        try:
            version, estimates = self._fit(versions, engine, model, sample, everyone, counts)
        except CalibrationError as error:
            raise JobError(f"no calibration was made: {error}") from None
        self._append(versions, version, sample, estimates)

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

    def _counts(
        self, sample: pa.Table, everyone: pa.Table | None, settings: object
    ) -> SampleCounts:
        digest = hashlib.sha256(ascii([self.method, settings]).encode())
        for table in [sample] if everyone is None else [sample, everyone]:
            digest.update(ascii(table["game_id"].to_pylist()).encode())
            for name in ("elo", "weight", "ase", "ase_sd"):
                digest.update(np.nan_to_num(floats(table[name])).tobytes())
        if self.method != REFERENCE_ONLY:
            sample = sample.filter(sample["ase"].is_valid())
        return SampleCounts(
            digest=digest.hexdigest()[:16],
            seed=self.design.seed,
            sides=len(sample),
            players=len(sample["player_id"].unique()),
            drawn_from=round(floats(sample["weight"]).sum()),
            by_time_class=Counter(sample["time_class"].fill_null("unknown").sort().to_pylist()),
        )

    def _fit_scale(
        self, rated: pa.Table, everyone: pa.Table | None
    ) -> tuple[Scale, HeldOut, Array]:
        check_enough(rated)
        fit = fit_pawnbook if self.method == PAWNBOOK else partial(fit_scale, population=everyone)
        scale, estimates = fit(rated), held_out_estimates(rated, fit)
        errors = held_out_errors(rated, estimates)
        if errors.mae >= _LARGEST_SHARE * errors.mae_of_mean:
            verdict = (
                "the fit is worse than guessing the mean, or no better: on held-out players it "
                f"misses by {errors.mae:.0f} points, and the mean by {errors.mae_of_mean:.0f}"
            )
            if self.method != PAWNBOOK:
                raise CalibrationError(verdict)
            say(f"pawnbook's refit does not check this, but {verdict}", stderr=True)
        return scale, errors, estimates

    def _fit(
        self,
        versions: list[Version],
        engine: Setting,
        model: str,
        sample: pa.Table,
        everyone: pa.Table | None,
        counts: SampleCounts,
    ) -> tuple[Version, Array | None]:
        scale = errors = estimates = drift = None
        pool = commonest_pool(sample)
        if self.method != REFERENCE_ONLY:
            scale, errors, estimates = self._fit_scale(
                rated := sample.filter(sample["ase"].is_valid()), everyone
            )
            alike = sorted(
                versions, key=lambda version: (version.pool == pool, version.engine == engine)
            )
            drift = _drift(alike, scale, rated)
        reference = fit_reference(sample, model)
        if not scale and not reference:
            raise CalibrationError(f"a reference needs {LEAST_SIDES} sides of rated people")
        version = Version(
            version=max((version.version for version in versions), default=0) + 1,
            fitted_on=datetime.now(UTC).date(),
            pool=pool,
            engine=engine,
            samples=counts,
            held_out=errors,
            drift=drift,
            scale=scale,
            reference=reference,
        )
        return version, estimates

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
