#!/usr/bin/python3
"""Checks that the Kubernetes manifests agree with each other, and prints the proxy's arguments."""
from pathlib import Path
from typing import Any

import yaml  # type: ignore

FOLDER = Path("docker/kubernetes")


def read(name: str) -> list[Any]:
    return list(yaml.safe_load_all((FOLDER / name).read_text()))


def check_workload(name: str, kind: str) -> Any:
    """Returns its container."""
    workload, service = objects[kind, name]["spec"], objects["Service", name]["spec"]
    labels = workload["template"]["metadata"]["labels"]
    assert workload["selector"]["matchLabels"] == service["selector"] == labels
    assert objects["PodDisruptionBudget", name]["spec"]["selector"]["matchLabels"] == labels
    [container] = workload["template"]["spec"]["containers"]
    assert [port["targetPort"] for port in service["ports"]] == ["memcache"], "only clients' port is exposed"
    return container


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
assert not pool.get("auto_eject_hosts"), "several proxies that move keys can serve old values"
assert f"--admin=0.0.0.0:{ports['admin']}" in proxy["args"]
print("\n".join(proxy["args"]))
