"""The built wheels, installed outside the checkout.

To be quick, the new environment borrows this one's third-party packages. So a test of its own
checks that the wheels declare all that they import.
"""

import ast
import sys
import sysconfig
import venv
from importlib import metadata
from pathlib import Path
from zipfile import ZipFile

import pytest
from packaging.requirements import Requirement
from packaging.utils import canonicalize_name

from tests.support.lists import ok
from tests.support.planted import group_of, planted_interactions
from tests.support.processes import ROOT, Shell

WHEELS = {
    "deepcf": (ROOT, ["app", "deepcf", "training"]),
    "deepcf_client": (ROOT / "client", ["deepcf_client"]),
}


@pytest.fixture(scope="module")
def wheels(tmp_path_factory):
    folder = tmp_path_factory.mktemp("wheels")
    sources = [source for source, _ in WHEELS.values()]
    Shell(folder).run("-m", "pip", "wheel", "--no-deps", *sources, program=sys.executable)
    return {name: next(folder.glob(f"{name}-*.whl")) for name in WHEELS}


def named_in(requirements):
    """Only these count: another package may drop any of its own dependencies."""
    needed = (one for one in map(Requirement, requirements) if "extra" not in str(one.marker))
    return {canonicalize_name(one.name) for one in needed}


def imported_by(source):
    for node in ast.walk(ast.parse(source)):
        if isinstance(node, ast.Import):
            yield from (alias.name.partition(".")[0] for alias in node.names)
        elif isinstance(node, ast.ImportFrom) and not node.level:
            yield node.module.partition(".")[0]


@pytest.mark.parametrize("name", WHEELS)
def test_a_wheel_holds_its_packages_files_and_declares_its_imports(wheels, name):
    source, packages = WHEELS[name]
    files = {
        path.relative_to(source).as_posix()
        for package in packages
        for path in (source / package).rglob("*")
        if path.is_file() and "__pycache__" not in path.parts and not path.name.startswith(".")
    }
    with ZipFile(wheels[name]) as wheel:
        assert {one for one in wheel.namelist() if ".dist-info/" not in one} == files
        modules = {
            module
            for one in files
            if one.endswith(".py")
            for module in imported_by(wheel.read(one))
        }
    (distribution,) = metadata.distributions(path=[str(wheels[name])])
    declared, owners = named_in(distribution.requires), metadata.packages_distributions()
    foreign = modules - sys.stdlib_module_names - set(packages)
    assert foreign
    assert [
        one for one in foreign if not declared & set(map(canonicalize_name, owners.get(one, [])))
    ] == []


def test_installed_it_imports_trains_and_serves_the_dashboard_and_the_client(wheels, tmp_path):
    environment = tmp_path / "environment"
    venv.create(environment, symlinks=True)
    shell = Shell(tmp_path, PATH=str(environment / "bin"), PYTHONPATH="")
    python = environment / "bin/python"
    install = ["-m", "pip", "--python", python, "install", "--no-deps", "--no-index"]
    shell.run(*install, *wheels.values(), program=sys.executable)
    # A folder named in a .pth file is searched, but its own .pth files, which lead to the
    # checkout, are not read.
    (site,) = environment.glob("lib/*/site-packages")
    (site / "borrowed.pth").write_text(sysconfig.get_path("purelib"))
    where = "import app, deepcf, training; print(app, deepcf, training)"
    assert shell.run("-c", where, program="python").stdout.count(f"from '{site}/") == 3

    rows = (f"{row.user_id},{row.item_id},{row.time // 1000}\n" for row in planted_interactions())
    Path("orders.csv").write_text("user,item,time\n" + "".join(rows))
    assert shell.json("import", "orders.csv")["stored"] == 2880
    version = shell.json("train", "--model", "itemknn", "--force")["version"]
    with shell.serve() as (client, _):
        assert ok(client.get("/health/ready"))["model_version"] == version
        assert "static/main.js" in client.get("/").text
        assert "javascript" in client.get("/static/main.js").headers["content-type"]
        ask = (
            f"from deepcf_client import Client; client = Client('{client.base_url}');"
            "print(client.recommend('u2')['items'][0]['item_id'])"
        )
        assert group_of(shell.run("-c", ask, program="python").stdout) == 2
