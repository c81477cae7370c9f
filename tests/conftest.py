import os
from dataclasses import replace
from pathlib import Path

import hypothesis
import pytest

from app.registry.register import register
from app.settings import Settings
from app.store.engine.database import Database
from app.store.interactions import add_interactions
from deepcf.data.provenance import Provenance
from tests.support import described
from tests.support.credentials import KEYS, bearer
from tests.support.planted import ITEM_IDS, planted_checkpoint, planted_interactions
from tests.support.processes import Shell, is_a_setting
from tests.support.servers import api_server, postgres_server, s3_server

hypothesis.settings.register_profile(
    "quick",
    derandomize=True,
    deadline=None,
    max_examples=50,
    phases=[hypothesis.Phase.explicit, hypothesis.Phase.generate],  # shrinking can take minutes
    suppress_health_check=list(hypothesis.HealthCheck),
)
hypothesis.settings.load_profile("quick")
DATASETS = os.environ.get("DEEPCF_DATASETS")


@pytest.fixture(autouse=True)
def _apart_from_the_users_own_data(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    for name in [name for name in os.environ if is_a_setting(name)]:
        monkeypatch.delenv(name)
    monkeypatch.setenv("AWS_EC2_METADATA_DISABLED", "true")


@pytest.fixture(scope="session")
def datasets():
    if not DATASETS:
        pytest.skip("DEEPCF_DATASETS does not name the folder of real data sets")
    return Path(DATASETS)


@pytest.fixture(scope="session")
def postgres():
    with postgres_server() as server:
        yield server


@pytest.fixture
def postgres_url(postgres):
    with postgres.database() as url:
        yield url


@pytest.fixture(scope="session")
def s3(tmp_path_factory):
    with s3_server(tmp_path_factory.mktemp("s3")) as server:
        yield server


@pytest.fixture(params=["sqlite", "postgresql"])
def database_url(request):
    """A module that needs only one database overrides this to give None, which is SQLite."""
    return request.getfixturevalue("postgres_url") if request.param == "postgresql" else None


@pytest.fixture
def settings(tmp_path, database_url):
    return Settings(home=tmp_path / "home", database_url=database_url)


@pytest.fixture
def database(settings):
    with Database.open(settings) as opened:
        yield opened


@pytest.fixture
def shell(tmp_path, database_url):
    return Shell(
        tmp_path, DEEPCF_HOME=str(tmp_path / "home"), DEEPCF_DATABASE_URL=database_url or ""
    )


@pytest.fixture
def planted(database):
    with database.write() as transaction:
        add_interactions(transaction, [planted_interactions()], all_or_nothing=True)
    return Provenance(
        database=transaction.state.database_id, last_interaction=transaction.state.last_interaction
    )


@pytest.fixture
def activate(database, settings, planted):
    """Activates a model of the planted events, trained once for all tests. Gives its version."""

    def activate(name="deepcf-a-live"):
        checkpoint = replace(planted_checkpoint(name), origin=planted)
        return register(database, settings, checkpoint, force=True).version

    return activate


@pytest.fixture
def api(settings):
    """A server that starts empty."""
    with api_server(settings) as client:
        yield client


@pytest.fixture
def shop(settings, activate):
    """A server with the planted events and the default model."""
    activate()
    with api_server(settings) as client:
        yield client


@pytest.fixture
def described_shop(database, settings):
    """A server with the planted shop that has a catalogue and orders, and its model."""
    described.install(database, settings)
    with api_server(settings) as client:
        yield client


@pytest.fixture
def more_settings():
    return {}


@pytest.fixture
def guarded(settings, activate, more_settings):
    """The admin of the planted shop behind keys, with a catalogue and the placement `home`."""
    activate("itemknn")
    given = settings.model_dump(exclude_defaults=True) | KEYS | more_settings
    with api_server(Settings(**given)) as client:
        client.headers.update(bearer("admin"))
        attributes = {"price": 5, "cost": 2}
        entries = [{"item_id": one, "attributes": attributes} for one in ITEM_IDS]
        client.put("/items", json=entries).raise_for_status()
        client.put("/placements/home", json={"k": 4}).raise_for_status()
        yield client
