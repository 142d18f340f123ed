import pytest

from dam_ibp.files.errors import InputError
from dam_ibp.files.journal import journal_beside


def opened(output, job, migrate=None):
    return journal_beside(output, job, {"newer": 0}, migrate)


def interrupted(output, job):
    with pytest.raises(KeyboardInterrupt), opened(output, job) as journal:
        journal.append({"n": number} for number in range(5))
        raise KeyboardInterrupt


def test_only_whole_lines_of_the_same_job_count(tmp_path):
    output, path = tmp_path / "out", tmp_path / ".out.journal"
    interrupted(output, {"job": 1})
    assert path.stat().st_mode & 0o077 == 0
    with path.open("ab") as file:
        file.write(b'{"n": ')
    with opened(output, {"job": 1, "newer": 0}) as journal:
        assert journal.finished == 5
        journal.append([{"n": "next"}])
        assert list(journal.records())[4:] == [{"n": 4}, {"n": "next"}]
    assert not list(tmp_path.iterdir())

    interrupted(output, {"job": 1})
    with opened(output, {"job": 1, "newer": 1}) as journal:
        assert (journal.finished, list(journal.records())) == (0, [])


def test_a_migration_that_is_stopped_loses_nothing(tmp_path):
    output, path, job = tmp_path / "out", tmp_path / ".out.journal", {"newer": 1}
    interrupted(output, job)
    path.write_text(path.read_text().replace('"format_version": 4', '"format_version": 1'))

    def stopped(records, version):
        yield next(records)
        raise KeyboardInterrupt

    def migrate(records, version):
        return ({"m": record["n"], "was": version} for record in records)

    with pytest.raises(KeyboardInterrupt):
        opened(output, job, stopped).__enter__()
    with opened(output, job, migrate) as new:
        assert (new.finished, list(new.records())[-1]) == (5, {"m": 4, "was": 1})


def test_two_runs_cannot_write_one_output(tmp_path):
    with opened(tmp_path / "out", {}), pytest.raises(InputError, match="another run"):
        opened(tmp_path / "out", {}).__enter__()
