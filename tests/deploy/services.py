"""Checks the Kubernetes, Compose and systemd files with those systems' own tools.

    .venv/bin/python tests/deploy/services.py [kubernetes] [compose] [systemd]

No container or unit is started. Instead each file's commands, variables and probes run as plain
processes, with its mounts turned into folders, and must make a fleet that logs a search.
"""

import json
import os
import re
import secrets
import shlex
import subprocess
import sys
import urllib.request
from pathlib import Path

import sandbox
from sandbox import DEPLOY, QUIET, daemon, fleet_of, output, until

PARTS = ("broker", "logger", "worker")
ETCD, ETCD_PEER = "http://127.0.0.1:2379", "http://127.0.0.1:2380"


def localise(words, variables, places):
    """Replaces the folders and host names of a deployment."""

    def local(text):
        pattern = "|".join(map(re.escape, places))
        return re.sub(pattern, lambda found: str(places[found[0]]), text)

    return list(map(local, words)), {name: local(value) for name, value in variables.items()}


def api_server():
    token = secrets.token_hex()
    Path("tokens.csv").write_text(f"{token},admin,admin,system:masters\n")
    output("openssl", "genrsa", "-out", "accounts.key", 2048)
    os.environ["KUBECONFIG"] = os.path.abspath("kubeconfig")
    server = ["--server=https://127.0.0.1:6443", "--certificate-authority=certs/apiserver.crt"]
    Path("certs").mkdir()
    Path("certs/apiserver.crt").touch()
    kubectl("config", "set-cluster", "test", *server)
    Path("certs/apiserver.crt").unlink()
    kubectl("config", "set-credentials", "test", f"--token={token}")
    kubectl("config", "set-context", "test", "--cluster=test", "--user=test", "--namespace=fleet")
    kubectl("config", "use-context", "test")
    flags = f"""--etcd-servers={ETCD} --bind-address=127.0.0.1 --advertise-address=127.0.0.1
        --endpoint-reconciler-type=none --cert-dir=certs --token-auth-file=tokens.csv
        --authorization-mode=RBAC --service-cluster-ip-range=10.96.0.0/24
        --service-account-issuer=https://localhost --service-account-key-file=accounts.key
        --service-account-signing-key-file=accounts.key"""
    return daemon("apiserver", "kube-apiserver", *flags.split())


def kubectl(*words, **options):
    return output("kubectl", "--cache-dir=cache", *words, **options)


def items(kind):
    return json.loads(kubectl("get", kind, "-o", "json"))["items"]


def apply_to_a_cluster():
    """Returns the pods that the real controllers make. With no node, they stay pending."""
    kubectl("create", "namespace", "fleet")
    until(lambda: items("serviceaccounts"))
    levels = [f"pod-security.kubernetes.io/{mode}=restricted" for mode in ("enforce", "warn")]
    kubectl("label", "namespace", "fleet", *levels)
    assert "PodSecurity" in kubectl("run", "lax", "--image=optfleet", code=1)
    kubectl("create", "secret", "generic", "optfleet-keys", "--from-file=keys")
    kubectl("apply", "--validate=strict", "--warnings-as-errors", "-k", DEPLOY / "kubernetes")
    until(lambda: len(items("pods")) == 3)
    assert len(items("persistentvolumeclaims")) == 1
    conditions = until(lambda: items("hpa")[0].get("status", {}).get("conditions"))
    assert {each["type"]: each["status"] for each in conditions}["AbleToScale"] == "True"
    (service,) = items("services")
    selector = ",".join(map("=".join, service["spec"]["selector"].items()))
    assert re.fullmatch(
        r"pod/optfleet-broker\S+\n", kubectl("get", "pods", "-oname", "-l", selector)
    )
    return [pod["spec"] for pod in items("pods")], items("secrets")[0]["data"]


def mount(pod, secret, folder):
    """Gives a pod a folder for each of its volumes, with only the keys that it asks for."""
    (container,) = pod["containers"]
    volumes = {volume["name"]: volume for volume in pod["volumes"]}
    places = {"optfleet-broker": "127.0.0.1"}
    for each in container["volumeMounts"]:
        place = folder / container["name"] / each["name"]
        place.mkdir(parents=True)
        places[each["mountPath"] + "/"] = f"{place}/"
        for item in volumes[each["name"]].get("secret", {}).get("items", ()):
            assert item["key"] in secret
            (place / item["path"]).write_bytes(Path("keys", item["key"]).read_bytes())
    variables = {each["name"]: each["value"] for each in container["env"]}
    return localise(["optfleet", *container["args"]], variables, places)


def probe(container, variables):
    for name in {"livenessProbe"} & container.keys() | {"readinessProbe"}:
        if request := container[name].get("httpGet"):
            port = {each["name"]: each["containerPort"] for each in container["ports"]}
            url = f"http://127.0.0.1:{port[request['port']]}{request['path']}"
            with urllib.request.urlopen(url) as answer:
                assert answer.status == 200
        else:
            output(*container[name]["exec"]["command"], env={**os.environ, **variables})


def kubernetes(folder):
    sandbox.need("kubectl", "etcd", "kube-apiserver", "kube-controller-manager", "openssl")
    urls = [f"--listen-client-urls={ETCD}", f"--advertise-client-urls={ETCD}"]
    controllers = "deployment,replicaset,statefulset,serviceaccount,horizontalpodautoscaling"
    manager = ["--kubeconfig=kubeconfig", "--leader-elect=false", "--secure-port=0"]
    with daemon("etcd", "etcd", *urls, f"--listen-peer-urls={ETCD_PEER}"), api_server():
        ready = ["kubectl", "--cache-dir=cache", "get", "--raw=/readyz"]
        until(lambda: subprocess.run(ready, **QUIET).returncode == 0)
        with daemon("manager", "kube-controller-manager", *manager, f"--controllers={controllers}"):
            pods, secret = apply_to_a_cluster()
    commands = {pod["containers"][0]["name"]: mount(pod, secret, folder) for pod in pods}
    with fleet_of(commands, "keys/peer.key", folder / "logger/log/run.db"):
        for (container,) in (pod["containers"] for pod in pods):
            assert container["resources"]["limits"].keys() == {"cpu", "memory"}
            probe(container, commands[container["name"]][1])


def compose(folder):
    sandbox.need("docker-compose")
    words = ["docker-compose", "-f", DEPLOY / "container/compose.yaml", "config", "--format=json"]
    assert "set OPTFLEET_" in output(*words, code=1)
    variables = {**os.environ, "OPTFLEET_DATA": str(folder), "OPTFLEET_USER": "1000:1000"}
    model = json.loads(output(*words, env=variables))
    build = model["services"]["broker"]["build"]
    assert Path(build["context"], build["dockerfile"]).is_file()
    commands = {}
    for name, service in model["services"].items():
        places = {"//broker:": "//127.0.0.1:"}
        for each in service["secrets"]:
            places[f"/run/secrets/{each['source']}"] = model["secrets"][each["source"]]["file"]
        for each in service.get("volumes", ()):
            places[each["target"] + "/"] = each["source"] + "/"
        words = ["optfleet", *service["command"]]
        commands[name] = localise(words, service["environment"], places)
    with fleet_of(commands, "keys/peer.key", folder / "log/run.db"):
        test = model["services"]["broker"]["healthcheck"]["test"]
        output(*test[1:], env={**os.environ, **commands["broker"][1]})


def systemd(folder):
    sandbox.need("systemd-analyze")
    commands = {}
    for part in PARTS:
        text = (DEPLOY / f"systemd/optfleet-{part}.service").read_text()
        # The tool wants the command to exist, and systemd does not search $PATH.
        unit = folder / f"optfleet-{part}.service"
        unit.write_text(text.replace("ExecStart=", f"ExecStart={sandbox.BUILD}/bin/"))
        verify = ["systemd-analyze", "verify", "--recursive-errors=no", unit]
        done = subprocess.run(verify, capture_output=True, text=True, check=False)
        assert (done.returncode, done.stderr) == (0, ""), done.stderr

        settings = [shlex.split(line)[0] for line in re.findall(r"(?m)^Environment=(.*)", text)]
        variables = dict(setting.split("=", 1) for setting in settings)
        line = re.search(r"(?m)^ExecStart=(.*)", text)[1]
        for name in re.findall(r"\$(\w+)", line):
            line = line.replace(f"${name}", variables.get(name, ""))
        key = re.search(r"(?m)^LoadCredential=(.*):", text)[1]
        places = {f"%d/{key}": folder / "keys" / key, "%S": folder}
        commands[part] = localise(line.split(), variables, places)
    with fleet_of(commands, "keys/peer.key", folder / "optfleet/run.db"):
        pass


def main(folder):
    output("optfleet", "keygen", "keys")
    checks = {check.__name__: check for check in (systemd, compose, kubernetes)}
    for name in sys.argv[1:] or checks:
        checks[name](folder)
        print("ok:", name)


if __name__ == "__main__":
    sandbox.isolated(main)
