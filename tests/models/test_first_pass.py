from unittest import mock

from dam_ibp.api import Model
from dam_ibp.models.dam import first_pass
from tests import toy


def test_many_small_calls_come_to_be_traced_and_give_the_same_results(monkeypatch):
    pairs = toy.sentences(4, 6)
    monkeypatch.setattr(first_pass, "_WORTH_TRACING", 2 * len(pairs))
    trace, model = first_pass.FirstPasser._trace, Model(toy.classifier())
    with mock.patch.object(first_pass.FirstPasser, "_trace", autospec=True) as traced:
        traced.side_effect = trace
        eager = [result.to_record() for result in model.verify(pairs)]
        assert traced.call_count == 0
        for _ in range(2):
            assert [result.to_record() for result in model.verify(pairs)] == eager
            assert traced.call_count == 1
