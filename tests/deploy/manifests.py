#!/usr/bin/python3
"""Checks that the Kubernetes manifests agree with each other, and prints the proxy's arguments."""
from pathlib import Path
from typing import Any

import yaml  # type: ignore

FOLDER = Path("docker/kubernetes")


def read(name: str) -> list[Any]:
    return list(yaml.safe_load_all((FOLDER / name).read_text()))


def check_workload(name: str, kind: str, exposed: str = "memcache") -> Any:
    """Returns its container."""
    workload, service = objects[kind, name]["spec"], objects["Service", name]["spec"]
    labels = workload["template"]["metadata"]["labels"]
    assert workload["selector"]["matchLabels"] == service["selector"] == labels
    assert objects["PodDisruptionBudget", name]["spec"]["selector"]["matchLabels"] == labels
    [container] = workload["template"]["spec"]["containers"]
    assert [port["targetPort"] for port in service["ports"]] == [exposed], "only clients' port is exposed"
    return container


def secret_files(name: str, kind: str) -> set[str]:
    """The paths at which its container finds them."""
    pod = objects[kind, name]["spec"]["template"]["spec"]
    [volume] = [each for each in pod["volumes"] if "secret" in each]
    [mount] = [each for each in pod["containers"][0]["volumeMounts"] if each["name"] == volume["name"]]
    secrets = {each["name"]: each["files"] for each in kustomization["secretGenerator"]}
    return {f"{mount['mountPath']}/{Path(file).name}" for file in secrets[volume["secret"]["secretName"]]}


[kustomization] = read("kustomization.yaml")
objects = {
    (each["kind"], each["metadata"]["name"]): each
    for name in kustomization["resources"]
    for each in read(name)
}
pool = read("pools.yml")[0]["cache"]
check_workload("memcached", "StatefulSet")
proxy = check_workload("mcring", "Deployment")
ports = {port["name"]: port["containerPort"] for port in proxy["ports"]}
headless = objects["Service", "memcached"]["spec"]

assert headless["clusterIP"] == "None"
assert pool["servers"] == [f"dnssrv+_{headless['ports'][0]['name']}._tcp.memcached"]
assert pool["listen"] == f"0.0.0.0:{ports['memcache']}"
assert "max_ttl" not in pool, "it would end idle sessions"
assert f"--admin=0.0.0.0:{ports['admin']}" in proxy["args"]

etcd = check_workload("etcd", "StatefulSet", "client")
flags = dict(argument.partition("=")[::2] for argument in etcd["args"])
variables = {each["name"]: each["value"] for each in proxy["env"]}
pods = [f"etcd-{number}" for number in range(objects["StatefulSet", "etcd"]["spec"]["replicas"])]
for_each_pod = {flag: [value.replace("$(POD)", pod) for pod in pods] for flag, value in flags.items()}
assert variables["MCRING_ETCD"].split(",") == for_each_pod["--advertise-client-urls"]
assert flags["--initial-cluster"].split(",") == [
    f"{pod}={url}" for pod, url in zip(pods, for_each_pod["--initial-advertise-peer-urls"])
]
assert "--client-cert-auth" in flags and "--peer-client-cert-auth" in flags
assert " ".join(f"{pod}.etcd" for pod in pods) in (FOLDER / "kustomization.yaml").read_text()
assert secret_files("mcring", "Deployment") == {
    variables[f"MCRING_ETCD_{name}"] for name in ("CA", "CERT", "KEY")
}
assert secret_files("etcd", "StatefulSet") == {path for flag, path in flags.items() if flag.endswith("-file")}
print("\n".join(proxy["args"]))
