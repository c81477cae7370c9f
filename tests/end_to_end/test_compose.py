"""The compose file, checked without a Docker engine."""

import json
import shutil
import subprocess

import httpx
import pytest

from app.settings import Settings
from tests.support.lists import ids, ok, post, top
from tests.support.planted import group_of, planted_interactions
from tests.support.processes import ROOT, Shell, answers, free_port, wait_for
from tests.support.servers import missing


def services(folder, *files, **variables):
    program, prefix = "docker", ["compose"]
    if (
        not shutil.which("docker")
        or subprocess.run(["docker", "compose", "version"], capture_output=True).returncode
    ):
        program, prefix = shutil.which("docker-compose") or missing("Docker Compose"), []
    chosen = [
        argument for file in ("docker-compose.yml", *files) for argument in ("--file", ROOT / file)
    ]
    arguments = [*prefix, "--project-directory", folder, *chosen, "config", "--format", "json"]
    return json.loads(Shell(folder, **variables).run(*arguments, program=program).stdout)[
        "services"
    ]


def shell_of(service, folder, **replaced):
    given = {name: value for name, value in service["environment"].items() if value is not None}
    return Shell(folder, **given | {"DEEPCF_HOME": str(folder / "data")} | replaced)


def test_only_the_api_is_published_and_only_on_loopback(tmp_path):
    found = services(tmp_path)
    published = {
        name: [port["host_ip"] for port in one.get("ports", [])] for name, one in found.items()
    }
    assert published == {"db": [], "api": ["127.0.0.1"], "worker": []}
    assert all(one["healthcheck"]["test"] and one["volumes"] for one in found.values())


def test_every_setting_is_passed_on_but_where_the_data_is_kept(tmp_path):
    given = {f"DEEPCF_{name.upper()}": name for name in [*Settings.model_fields, "yet_to_come"]}
    (tmp_path / ".env").write_text("".join(f"{name}={value}\n" for name, value in given.items()))
    found = services(tmp_path, DEEPCF_API_KEY="from the shell")
    for own in (found["api"]["environment"], found["worker"]["environment"]):
        changed = {name for name in given if own[name] != given[name]}
        assert changed == {"DEEPCF_HOME", "DEEPCF_DATABASE_URL", "DEEPCF_API_KEY"}
        assert own["DEEPCF_API_KEY"] == "from the shell"


def test_the_gpu_override_changes_the_worker_alone(tmp_path):
    found = services(tmp_path, "docker-compose.gpu.yml")
    assert found["worker"]["build"]["args"]["TORCH"].startswith("cu")
    assert found["worker"]["deploy"]["resources"]["reservations"]["devices"][0]["capabilities"] == [
        "gpu"
    ]
    assert found["worker"]["environment"]["DEEPCF_DEVICE"] == "cuda"
    assert found["api"] == services(tmp_path)["api"]


def test_a_wider_bind_is_refused_without_a_key(tmp_path):
    api = services(tmp_path, DEEPCF_BIND="0.0.0.0")["api"]
    assert "DEEPCF_API_KEY" in shell_of(api, tmp_path).run(*api["command"][1:], status=1).stderr


@pytest.mark.parametrize("database_url", ["postgresql"], indirect=True)
def test_its_own_commands_go_from_empty_to_personal_recommendations_and_retrain(
    tmp_path, database_url
):
    found, port = services(tmp_path), str(free_port())
    api, worker = (
        shell_of(found[name], tmp_path, DEEPCF_DATABASE_URL=database_url)
        for name in ("api", "worker")
    )

    def here(command):
        return [part.replace("8000", port) for part in command]

    with (
        api.start(*here(found["api"]["command"][1:])),
        worker.start(*found["worker"]["command"][1:]),
        httpx.Client(base_url=f"http://127.0.0.1:{port}", headers={"Host": "api:8000"}) as client,
    ):
        wait_for(lambda: answers(client))
        for name, shell in (("api", api), ("worker", worker)):
            _, program, *arguments = here(found[name]["healthcheck"]["test"])
            shell.run(*arguments, program=program)
        events = [
            {"user_id": row.user_id, "item_id": row.item_id, "timestamp": row.time // 1000}
            for row in planted_interactions()
        ]
        ok(client.post("/interactions", json=events[:2400]))
        first = wait_for(lambda: top(client, "u2")["model_version"])
        post(client, "new", "g2-1", "g2-2", "g2-3")
        assert {group_of(item) for item in ids(top(client, "new"))} == {2}
        ok(client.post("/interactions", json=events))
        wait_for(lambda: top(client, "u2")["model_version"] != first)
