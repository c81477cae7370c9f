"""The Helm chart, checked without a cluster."""

import shutil
import tomllib

import httpx
import pytest
import yaml

from tests.support.processes import ROOT, Shell, answers, free_port, wait_for
from tests.support.servers import missing

CHART = ROOT / "deploy/chart"
REQUIRED = {"image": "deepcf:1", "secret": "keys"}


def helm(folder, *command, values, status=0):
    (folder / "values.yaml").write_text(yaml.safe_dump(values))
    program = shutil.which("helm") or missing("Helm")
    arguments = [*command, CHART, "--values", "values.yaml"]
    return Shell(folder).run(*arguments, program=program, status=status)


def rendered(folder, **values):
    """The Service, and the pod of the API and of the worker."""
    output = helm(folder, "template", "shop", values=REQUIRED | values).stdout
    service, *deployments = yaml.safe_load_all(output)
    return service, *(one["spec"]["template"] for one in deployments)


def container(pod):
    return pod["spec"]["containers"][0]


def settings_of(pod):
    return {one["name"]: one["value"] for one in container(pod)["env"] if "value" in one}


def test_it_is_valid_and_of_this_release_and_the_service_reaches_the_api_alone(tmp_path):
    helm(tmp_path, "lint", "--strict", values=REQUIRED)
    version = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]["version"]
    assert yaml.safe_load((CHART / "Chart.yaml").read_text())["appVersion"] == version
    service, api, worker = rendered(tmp_path)
    assert api["metadata"]["labels"] == service["spec"]["selector"] != worker["metadata"]["labels"]


def test_settings_reach_both_as_text_and_a_gpu_only_the_worker(tmp_path):
    given = {"DEEPCF_VISITORS_PER_HOUR": 10**7, "DEEPCF_ROLES": 'a: "b"=browsed'}
    _, api, worker = rendered(tmp_path, settings=given, worker={"gpu": True, "image": "cuda:1"})
    assert settings_of(api) == {name: str(value) for name, value in given.items()}
    assert settings_of(worker) == settings_of(api) | {"DEEPCF_DEVICE": "cuda"}
    assert [
        (own["image"], own["resources"].get("limits")) for own in map(container, (api, worker))
    ] == [("deepcf:1", None), ("cuda:1", {"nvidia.com/gpu": 1})]


@pytest.mark.parametrize(
    ("values", "named"),
    [
        ({"image": ""}, "`image`"),
        ({"secret": ""}, "`secret`"),
        ({"worker": {"gpu": True}}, "`worker.image`"),
        ({"settings": {"DEEPCF_API_KEY": "key"}}, "DEEPCF_API_KEY in the Secret"),
    ],
)
def test_values_that_cannot_work_are_refused_by_name(tmp_path, values, named):
    assert named in helm(tmp_path, "template", values=REQUIRED | values, status=1).stderr


def test_its_commands_pass_its_probes_with_just_the_secrets_that_it_requires(
    tmp_path, postgres_url
):
    api, worker = map(container, rendered(tmp_path)[1:])
    secret = {
        "DEEPCF_API_KEY": "key",
        "DEEPCF_DATABASE_URL": postgres_url,
        "DEEPCF_CHECKPOINT_URL": str(tmp_path / "store"),
    }
    assert {one["valueFrom"]["secretKeyRef"]["key"] for one in api["env"]} == set(secret)
    shell, port = Shell(tmp_path, **secret), str(free_port())
    here = {"8000": port, "0.0.0.0": "127.0.0.1"}
    with (
        shell.start(*(here.get(part, part) for part in api["args"][1:])),
        httpx.Client(base_url=f"http://127.0.0.1:{port}") as client,
    ):
        wait_for(lambda: answers(client))
        for probe in ("startupProbe", "livenessProbe", "readinessProbe"):
            assert client.get(api[probe]["httpGet"]["path"]).status_code == 200
    shell.run(*worker["readinessProbe"]["exec"]["command"][1:])
