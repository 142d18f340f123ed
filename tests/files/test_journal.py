import pytest

from dam_ibp.files.errors import InputError
from dam_ibp.files.journal import journal_beside


def interrupted(output, job):
    with pytest.raises(KeyboardInterrupt), journal_beside(output, job, 2, list) as journal:
        for number in range(5):
            journal.append({"n": number})
        raise KeyboardInterrupt


def test_only_whole_blocks_of_the_same_job_count(tmp_path):
    output = tmp_path / "out"
    interrupted(output, {"job": 1})
    with (tmp_path / ".out.journal").open("ab") as file:
        file.write(b'{"n": ')
    with journal_beside(output, {"job": 1}, 2, list) as journal:
        assert journal.finished == 4
        journal.append({"n": "next"})
        assert list(journal.lines())[3:] == [b'{"n": 3}\n', b'{"n": "next"}\n']
    assert not list(tmp_path.iterdir())

    interrupted(output, {"job": 1})
    with journal_beside(output, {"job": 2}, 2, list) as journal:
        assert (journal.finished, list(journal.lines())) == (0, [])


def test_a_migration_that_is_stopped_loses_nothing(tmp_path):
    output, path = tmp_path / "out", tmp_path / ".out.journal"
    interrupted(output, {"job": 1})
    path.write_text(path.read_text().replace('"format_version": 3', '"format_version": 1'))

    def stopped(records):
        yield next(records)
        raise KeyboardInterrupt

    def migrate(records):
        return ({"m": record["n"]} for record in records)

    with pytest.raises(KeyboardInterrupt):
        journal_beside(output, {"job": 1}, 2, stopped).__enter__()
    with journal_beside(output, {"job": 1}, 2, migrate) as new:
        assert (new.finished, list(new.lines())[-1]) == (4, b'{"m": 3}\n')


def test_two_runs_cannot_write_one_output(tmp_path):
    with (
        journal_beside(tmp_path / "out", {}, 1, list),
        pytest.raises(InputError, match="another run"),
    ):
        journal_beside(tmp_path / "out", {}, 1, list).__enter__()
