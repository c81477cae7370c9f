from benchmarks.attribution import simulate
from benchmarks.installation import Installation


def test_two_servers_and_a_kill_agree_with_an_independent_count_to_the_cent(tmp_path, postgres_url):
    expected, reported = simulate(Installation(tmp_path, postgres_url), visitors=40)
    assert min(expected.values()) > 5
    assert reported == expected
