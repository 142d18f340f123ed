"""What a teacher adds to 2,000 labelled SST-2 sentences, when the rest have no label.

DAM_IBP_DATA=DIR python -m benchmarks.teaching_sst2 [--out=DIR] [--seeds=0,1,2] [TRAINING FLAGS]

The taught side has flags/teach.cfg. Without a teacher there are two: the same flags for as many
steps, and flags/text_certified.cfg, which is the recipe for that case. All choose their model on
SST-2's validation file.
"""

import argparse
import functools
import random
import statistics
import sys
import time
from pathlib import Path

from benchmarks.common import nli_folder
from dam_ibp.cli import train
from dam_ibp.data.example_file import ExampleFile
from dam_ibp.evaluation.job import Outputs, evaluate
from dam_ibp.models import manifest, storage
from dam_ibp.models.dam.training.config import DamConfig
from dam_ibp.verify.options import Options

TEACHER = "hf:distilbert/distilbert-base-uncased-finetuned-sst-2-english"
LABELLED = 2000
OF_ALL = ("accuracy", "confidence_auroc")
FIGURES = (*OF_ALL, "certified_accuracy", "undecided")


def split(source: Path, out: Path) -> tuple[Path, Path]:
    """Writes a file of labelled sentences, and one of all the others without their labels."""
    header, *rows = source.read_text().splitlines()
    random.Random(0).shuffle(rows)
    labelled, unlabelled = out / "labelled.tsv", out / "unlabelled.tsv"
    labelled.write_text("\n".join([header, *rows[:LABELLED]]))
    unlabelled.write_text("\n".join(row.split("\t")[0] for row in [header, *rows[LABELLED:]]))
    return labelled, unlabelled


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, allow_abbrev=False)
    parser.add_argument("--out", type=Path, default=Path("runs/teaching_sst2"))
    parser.add_argument("--seeds", default="0,1,2")
    parser.add_argument("--verified", type=int, default=200, help="how many test sentences")
    arguments, more = parser.parse_known_args()
    folder, out = nli_folder().with_name("text"), arguments.out
    out.mkdir(parents=True, exist_ok=True)
    labelled, unlabelled = split(folder / "sst2_train.tsv", out)
    shared = [
        *("--threads=1", f"--train_file={labelled}"),
        *(f"--validation_file={folder / 'sst2_validation.tsv'}", *more),
    ]
    teaching = [f"--teacher={TEACHER}", f"--unlabelled_file={unlabelled}", f"--answers_dir={out}"]
    teaching += ["--flagfile=flags/teach.cfg", "--verify_student=0", "--verify_teacher=0"]
    usual = ["--flagfile=flags/text_certified.cfg"]
    test, seeds = ExampleFile(folder / "sst2_test.tsv"), arguments.seeds.split(",")
    for name, own in (("taught", teaching), ("as_long", None), ("usual", usual)):
        if own is None:
            record = manifest.read(out / f"taught_{seeds[0]}")["training"]
            steps = DamConfig(**record["flags"]).total_steps(record["training_pairs"])
            own = ["--flagfile=flags/teach.cfg", f"--steps={steps}"]
        summaries = []
        for seed in seeds:
            directory, started = out / f"{name}_{seed}", time.process_time()
            if code := train.main([*own, *shared, f"--seed={seed}", f"--model_dir={directory}"]):
                sys.exit(code)
            seconds, model = time.process_time() - started, storage.load(directory)
            measure = functools.partial(evaluate, model, test, outputs=Outputs(), threads=1)
            verified = measure(Options(budget=2000), limit=arguments.verified)
            predicted = measure(Options("none"))
            summaries.append(verified | {key: predicted[key] for key in OF_ALL})
            shown = ", ".join(f"{key} {summaries[-1][key]:.4f}" for key in FIGURES)
            print(f"{name}, seed {seed}: {shown}; trained in {seconds:.0f} CPU seconds", flush=True)
        means = (f"{key} {statistics.mean(each[key] for each in summaries):.4f}" for key in FIGURES)
        print(f"{name}, mean: {', '.join(means)}", flush=True)


if __name__ == "__main__":
    main()
