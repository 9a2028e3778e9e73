"""Runs the servers as the Helm chart describes them, but on loopback and in a temporary folder."""

import base64
import os
import shutil
import subprocess

import pytest
import requests
import yaml
from conftest import ROOT, SERVER, bits, free_address, random_model, wait_until
from rbm_client import Client, RbmError

CHART = ROOT / "docker/kubernetes"
pytestmark = pytest.mark.skipif(not shutil.which("helm"), reason="scripts/check-api brings helm")


def render(*settings):
    command = ["helm", "template", "test", CHART, *(f"--set={setting}" for setting in settings)]
    text = subprocess.run(command, check=True, stdout=subprocess.PIPE).stdout
    return {
        (item["kind"], item["metadata"]["name"]): item for item in yaml.safe_load_all(text) if item
    }


def answers(url):
    try:
        return requests.get(url, timeout=5).ok
    except requests.ConnectionError:
        return False


def launch(objects, deployment, volume, processes):
    """Returns its gRPC address, and its environment."""
    (container,) = objects["Deployment", deployment]["spec"]["template"]["spec"]["containers"]
    ports = {port["name"]: (port["containerPort"], free_address()) for port in container["ports"]}
    words = "\n".join(container["args"]).replace(
        f"={container['volumeMounts'][0]['mountPath']}", f"={volume}"
    )
    for port, address in ports.values():
        assert f"[::]:{port}" in words
        words = words.replace(f"[::]:{port}", address)
    variables = {}
    for variable in container["env"]:
        if source := variable.get("valueFrom", {}).get("secretKeyRef"):
            variable["value"] = base64.b64decode(
                objects["Secret", source["name"]]["data"][source["key"]]
            ).decode()
        variables[variable["name"]] = variable["value"]
    processes.append(subprocess.Popen([SERVER, *words.split("\n")], env=os.environ | variables))
    for probe in ("startupProbe", "readinessProbe", "livenessProbe"):
        get = container[probe]["httpGet"]
        wait_until(lambda get=get: answers(f"http://{ports[get['port']][1]}{get['path']}"))
    return ports["grpc"][1], variables


def test_the_writer_and_a_replica_run_as_rendered(tmp_path):
    objects, processes = (
        render("replicas.env.RBM_MAX_QUEUE=1000000", "writer.env.RBM_MEMORY=1GiB"),
        [],
    )
    try:
        writer, variables = launch(objects, "test-writer", tmp_path, processes)
        replica, _ = launch(objects, "test-replicas", tmp_path, processes)
        Client(writer, token=variables["RBM_TOKEN"]).import_model("m", random_model(4, 3)[1])
        assert Client(replica, token=variables["RBM_READ_TOKEN"]).features(
            "m", bits(2, 4)
        ).shape == (2, 3)
        with pytest.raises(RbmError, match="needs a token"):
            Client(replica).list_models()
        with pytest.raises(RbmError, match="read-only replica"):
            Client(replica, token=variables["RBM_TOKEN"]).delete_model("m")
    finally:
        for process in processes:
            process.terminate()
    assert [process.wait(30) for process in processes] == [0, 0]


def test_every_selector_finds_the_pods_of_one_deployment():
    objects = render()
    pods = [
        item["spec"]["template"]["metadata"]["labels"]
        for (kind, _), item in objects.items()
        if kind == "Deployment"
    ]
    for (kind, _), item in objects.items():
        if kind in ("Service", "PodDisruptionBudget", "Deployment"):
            selector = item["spec"]["selector"]
            assert pods.count(selector.get("matchLabels", selector)) == 1
    target = objects["HorizontalPodAutoscaler", "test-replicas"]["spec"]["scaleTargetRef"]
    assert "replicas" not in objects[target["kind"], target["name"]]["spec"]


def pod_of(objects, deployment):
    return objects["Deployment", deployment]["spec"]["template"]["spec"]


@pytest.mark.skipif(os.geteuid() != 0, reason="only root may give a folder away")
def test_the_writer_takes_a_volume_that_belongs_to_root(tmp_path):
    pod = pod_of(render("user=1000660000", "group=7"), "test-writer")
    (first,) = pod["initContainers"]
    assert first["securityContext"]["runAsUser"] == 0
    mounted = first["volumeMounts"][0]["mountPath"]
    subprocess.run([tmp_path if word == mounted else word for word in first["command"]], check=True)
    runs_as = pod["securityContext"]["runAsUser"], pod["securityContext"]["runAsGroup"]
    assert (tmp_path.stat().st_uid, tmp_path.stat().st_gid) == runs_as == (1000660000, 7)


def test_root_is_for_the_writer_alone_and_can_be_avoided():
    assert "initContainers" not in pod_of(render(), "test-replicas")
    assert "initContainers" not in pod_of(render("volume.takeOwnership=false"), "test-writer")


def test_what_the_user_brings_is_not_made():
    objects = render(
        "tokens.existingSecret=own",
        "volume.existingClaim=own",
        "replicas.autoscaling.enabled=false",
    )
    assert {kind for kind, _ in objects} == {"Deployment", "Service", "PodDisruptionBudget"}
    assert objects["Deployment", "test-replicas"]["spec"]["replicas"] == 2
