from benchmarks.kills import survive
from tests.support.installations import installed


def test_killing_the_server_the_importer_and_the_trainer_loses_nothing(tmp_path, database_url):
    with installed(tmp_path, database_url) as installation:
        tally = survive(installation, kills=3, seed=0)
    assert {what.partition(",")[0] for what in tally} >= {"server", "importer", "trainer"}
