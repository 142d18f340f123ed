import json

import pandas as pd
import pytest
from sklearn.model_selection import train_test_split

from dam_ibp.cli.credal import main


@pytest.mark.parametrize(("name", "label"), [("german_credit", "credit_risk"), ("adult", "income")])
def test_close_to_gradient_boosting(real_data, tmp_path, monkeypatch, name, label):
    table = pd.read_csv(real_data / "tabular" / f"{name}.csv", dtype=str, keep_default_na=False)
    table = table[:8000]
    train, test = train_test_split(table, test_size=0.3, stratify=table[label], random_state=0)
    monkeypatch.chdir(tmp_path)
    train.to_csv("train.csv", index=False)
    test.to_csv("test.csv", index=False)
    assert main(["fit", "--input=train.csv", f"--label={label}", "--model_dir=model"]) == 0
    more = "--summary=out.json", "--past=train.csv"
    assert main(["evaluate", "--input=test.csv", "--model_dir=model", *more]) == 0
    summary = json.loads((tmp_path / "out.json").read_text())
    assert summary["accuracy"] > summary["boosting_accuracy"] - 0.02
    assert summary["roc_auc"] > summary["boosting_roc_auc"] - 0.03
