"""The files in cluster/, against the schemas that Ray and Kubernetes publish."""

import json
import shlex
from importlib.resources import files

import jsonschema
import kubernetes_validate
import pytest
import typer
import yaml

from plyscore.jobs.cli.main import app
from tests.support import ROOT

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
    assert cluster["authOptions"] == {"mode": "token"}
    assert f"ray=={cluster['rayVersion']}" in (ROOT / "constraints.txt").read_text()
    for command in shlex.split(job["spec"]["entrypoint"])[2].split("&&"):
        _, name, *arguments = shlex.split(command)
        parsed = typer.main.get_command(app).commands[name].make_context(name, arguments)
        assert parsed.params["address"] == "auto"
