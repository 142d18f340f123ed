import numpy as np
import pandas as pd
import pytest


@pytest.fixture(scope="session")
def make_loans():
    def make(count, seed):
        random = np.random.default_rng(seed)
        table = pd.DataFrame(
            {
                "amount": random.lognormal(7, 1, count).round(2),
                "purpose": random.choice(["car", "café", "house"], count),
                "owner": random.choice(["yes", "no"], count),
            }
        )
        risk = (
            2 * np.log(table.amount / 1100)
            + 3 * (table.purpose == "car")
            - 2 * (table.owner == "yes")
        )
        return table, np.where(risk + random.logistic(size=count) / 2 > 0, "bad", "good")

    return make
