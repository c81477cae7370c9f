from training.engine.progress import Progress, progress_bar


def test_the_bar_draws_on_a_terminal(monkeypatch, capsys):
    monkeypatch.setenv("TTY_COMPATIBLE", "1")
    monkeypatch.setenv("TERM", "xterm")
    with progress_bar() as report:
        report(Progress("encoder", 0.5, 1.25, 0.125))
    assert "loss 1.250, score 0.1250" in capsys.readouterr().err
