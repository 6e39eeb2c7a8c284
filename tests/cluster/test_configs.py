"""The files in cluster/, against the schemas that Ray and Kubernetes publish."""

import json
import os
import shlex
import subprocess
from datetime import UTC, datetime, timedelta
from importlib.resources import files
from pathlib import Path

import fsspec
import jsonschema
import kubernetes_validate
import pytest
import typer
import yaml

from plyscore.games.formats.containers import zstd
from plyscore.jobs.cli.main import app
from tests.leagues import league
from tests.support import PLYSCORE, ROOT

KUBERNETES = "1.33"


def documents(name):
    return list(yaml.safe_load_all((ROOT / "cluster" / name).read_text()))


def test_the_launcher_config():
    (config,) = documents("aws.yaml")
    jsonschema.validate(
        config, json.loads((files("ray") / "autoscaler" / "ray-schema.json").read_text())
    )
    for node in config["available_node_types"].values():
        assert not node["node_config"]["NetworkInterfaces"][0]["AssociatePublicIpAddress"]
    types = config["available_node_types"]
    assert [name for name, node in types.items() if not node["resources"]["CPU"]] == ["head"]
    assert "--env RAY_AUTH_MODE=token" in config["docker"]["run_options"]


@pytest.mark.parametrize("name", ["access.yaml", "monthly.yaml"])
def test_kubernetes_objects(name):
    for document in documents(name):
        kubernetes_validate.validate(document, KUBERNETES, strict=True)


def test_the_ray_jobs_pods_and_commands():
    (job,) = documents("rayjob.yaml")
    cluster = job["spec"]["rayClusterSpec"]
    for group in [cluster["headGroupSpec"], *cluster["workerGroupSpecs"]]:
        kubernetes_validate.validate(
            {"apiVersion": "v1", "kind": "Pod"} | group["template"], KUBERNETES, strict=True
        )
    assert not any("num-cpus" in group["rayStartParams"] for group in cluster["workerGroupSpecs"])
    assert cluster["authOptions"] == {"mode": "token"}
    assert f"ray=={cluster['rayVersion']}" in (ROOT / "constraints.txt").read_text()
    _, name, *arguments = shlex.split(job["spec"]["entrypoint"])
    parsed = typer.main.get_command(app).commands[name].make_context(name, arguments)
    assert parsed.params["address"] == "auto"


@pytest.mark.slow
def test_the_monthly_schedule_calibrates_on_last_month_alone(bucket, monkeypatch):
    (job,) = documents("monthly.yaml")
    (container,) = job["spec"]["jobTemplate"]["spec"]["template"]["spec"]["containers"]
    month = datetime.now(UTC).replace(day=1) - timedelta(1)
    s3 = fsspec.filesystem("s3")
    s3.pipe_file(f"{bucket}/dumps/{month:%Y-%m}.pgn.zst", zstd.compress(league(60, 6).encode()))
    s3.pipe_file(f"{bucket}/dumps/2013-01.pgn.zst", zstd.compress(league(10, 2, seed=1).encode()))
    monkeypatch.setenv("PATH", str(Path(PLYSCORE).parent), prepend=os.pathsep)
    monkeypatch.setenv("STOCKFISH_PATH", "/none")
    script = container["args"][0].replace("s3://BUCKET", bucket)
    subprocess.run([*container["command"], script], check=True)
    (version,) = json.loads(s3.cat_file(f"{bucket}/calibration/strength-model.json"))["versions"]
    assert version["inputs"] == [f"{bucket}/months/{month:%Y-%m}"]
    assert (version["engine"]["name"], version["samples"]["players"]) == ("embedded", 60)
