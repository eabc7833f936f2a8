"""The manifests as kustomize renders them. No cluster is asked."""

import base64
import shutil
import subprocess

import kubernetes_validate
import pytest
import yaml
from cluster import MANIFESTS, TOKENS


@pytest.fixture(scope="module")
def objects(tmp_path_factory):
    folder = tmp_path_factory.mktemp("manifests") / "kubernetes"
    shutil.copytree(MANIFESTS, folder)
    (folder / "tokens").write_text(TOKENS)
    return list(yaml.safe_load_all(subprocess.check_output(["kustomize", "build", folder])))


def of_kind(objects, *kinds):
    return [each for each in objects if each["kind"] in kinds]


@pytest.mark.parametrize("version", ["1.28", "1.37"])
def test_they_fit_the_schemas(objects, version):
    for each in objects:
        kubernetes_validate.validate(each, version, strict=True)
    (daemons,) = of_kind(objects, "StatefulSet")
    with pytest.raises(kubernetes_validate.ValidationError):
        misspelt = daemons | {"spec": daemons["spec"] | {"replica": 3}}
        kubernetes_validate.validate(misspelt, version, strict=True)


def test_tokens_are_in_the_secret_alone(objects):
    (secret,) = of_kind(objects, "Secret")
    assert base64.b64decode(secret["data"]["tokens"]).decode() == TOKENS
    assert "secret-b" not in str(objects)


def test_each_replica_has_its_service(objects):
    (daemons,) = of_kind(objects, "StatefulSet")
    selectors = {s["metadata"]["name"]: s["spec"]["selector"] for s in of_kind(objects, "Service")}
    for pod in (f"tensord-{number}" for number in range(daemons["spec"]["replicas"])):
        assert selectors[pod] == {"statefulset.kubernetes.io/pod-name": pod}


def test_the_files_that_pods_name_are_mounted(objects):
    files = {
        each["metadata"]["name"]: each["data"] for each in of_kind(objects, "Secret", "ConfigMap")
    }
    for workload in of_kind(objects, "StatefulSet", "Deployment"):
        pod = workload["spec"]["template"]["spec"]
        (container,) = pod["containers"]
        mounts = {mount["name"]: mount["mountPath"] for mount in container["volumeMounts"]}
        mounted = set()
        for volume in pod["volumes"]:
            source = volume.get("secret", {}).get("secretName") or volume.get("configMap", {}).get(
                "name"
            )
            mounted |= {f"{mounts[volume['name']]}/{file}" for file in files.get(source, ())}
        named = {v["value"] for v in container["env"] if v["name"].endswith("_FILE")}
        assert named
        assert named | set(container.get("command", [])[1:]) <= mounted
