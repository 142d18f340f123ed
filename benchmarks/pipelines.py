"""Times the bounds of scikit-learn pipelines, on one thread.

DAM_IBP_DATA=DIR python -m benchmarks.pipelines radii [--texts=N]
DAM_IBP_DATA=DIR python -m benchmarks.pipelines explain [--texts=N] [--against=CHECKOUT]

`radii` finds each IMDB test review's radius, up to 20 deletions. `explain` asks about two
deletions with an explanation, of the pipeline itself and of the same pipeline in a plain function.
With --against, another checkout of dam-ibp is asked about the function.
"""

import argparse
import functools
import gzip
import json
import os
import subprocess
import sys
import time
import types
from pathlib import Path

import numpy as np
import threadpoolctl
from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.pipeline import make_pipeline
from sklearn.svm import LinearSVC

import dam_ibp

MOST = 20


def rows(name):
    """Returns the texts of a file in text/, and their labels."""
    [path] = Path(os.environ["DAM_IBP_DATA"], "text").glob(f"{name}.tsv*")
    with (gzip.open if path.suffix == ".gz" else open)(path, "rt", newline="\n") as file:
        return zip(*(line.rstrip("\n").split("\t") for line in list(file)[1:]), strict=True)


@functools.cache
def fitted(name):
    vectoriser = TfidfVectorizer(ngram_range=(1, 2), min_df=2, sublinear_tf=True)
    return make_pipeline(vectoriser, LinearSVC(random_state=0)).fit(*rows(name))


def timed(model, texts, **options):
    """The results, and the CPU milliseconds that a text takes once the model has been used."""
    model.verify(texts[:2], **options)
    started = time.process_time()
    results = model.verify(texts, **options)
    return results, 1000 * (time.process_time() - started) / len(texts)


def radii(flags):
    pipeline = fitted("imdb_large_train")
    texts, labels = (column[: flags.texts] for column in rows("imdb_test"))
    results, each = timed(dam_ibp.from_sklearn(pipeline), texts, max_deletions=MOST)
    radius = np.array([result.radius for result in results])
    is_right = np.array([result.prediction for result in results]) == labels
    is_settled = np.array([result.radius_exact for result in results]) | (radius == MOST)
    leads = [np.diff(list(result.logits.values()))[0] for result in results]
    fooled = [result for result in results if result.witness]
    again = pipeline.predict([result.witness.text for result in fooled])
    lengths = [len(result.text_tokens) for result in results]
    print(f"{len(texts)} reviews of {np.mean(lengths):.0f} words, and at most {max(lengths)}")
    print(f"{each:.1f} ms each; {is_settled.mean():.1%} have an exact radius, or {MOST} or more")
    print(f"accuracy {is_right.mean():.1%}; the median radius is {np.median(radius):.0f}")
    for size in 1, 3, 10, MOST:
        print(f"right and proved at {size}: {np.mean(is_right & (radius >= size)):.1%}")
    print(f"logits differ by {np.abs(leads - pipeline.decision_function(texts)).max():.1g} at most")
    print(f"{sum(again != [each.prediction for each in fooled])} of {len(fooled)} witnesses replay")


def measured(corpus, count, as_function):
    pipeline, (texts, _) = fitted(f"{corpus}_train"), rows(f"{corpus}_test")

    def function(texts):
        scores = pipeline.decision_function(texts)
        return scores if scores.ndim == 2 else np.column_stack([0 * scores, scores])

    function.labels, function.probabilities = pipeline.classes_.tolist(), False
    sys.modules["mine"] = types.SimpleNamespace(model=function if as_function else pipeline)
    chosen = [texts[at] for at in np.random.default_rng(0).permutation(len(texts))[:count]]
    options = {"property": "label", "max_deletions": 2, "explain": True}
    results, each = timed(dam_ibp.load("py:mine:model"), chosen, **options)
    minimal = sum(result.explanation.minimal for result in results)
    return each, [result.verdict for result in results], minimal


def explain(flags):
    count, checkout = flags.texts or 50, (flags.against or Path(__file__).parents[1]).resolve()
    for corpus in "sst2", "clinc150":
        command = [sys.executable, "-P", __file__, "function", corpus, f"--texts={count}"]
        output = subprocess.check_output(command, env=os.environ | {"PYTHONPATH": str(checkout)})
        both = {"function": json.loads(output), "pipeline": measured(corpus, count, False)}
        for name, (each, verdicts, minimal) in both.items():
            decided = count - verdicts.count("undecided")
            print(f"{corpus}, {name}: {each:.1f} ms, {decided} decided, {minimal} proved minimal")
        (slow, theirs, _), (quick, ours, _) = both.values()
        differ = sum(a not in (b, "undecided") for a, b in zip(theirs, ours, strict=True))
        print(f"{corpus}: {slow / quick:.0f} times as fast on {count}; {differ} verdicts differ")


def function(flags):
    if not Path(dam_ibp.__file__).is_relative_to(os.environ["PYTHONPATH"]):
        sys.exit(f"{os.environ['PYTHONPATH']} holds no dam_ibp.")
    print(json.dumps(measured(flags.corpus, flags.texts, as_function=True)))


def main():
    jobs = {job.__name__: job for job in (radii, explain, function)}
    parser = argparse.ArgumentParser(usage=__doc__)
    parser.add_argument("job", choices=jobs)
    parser.add_argument("corpus", nargs="?")
    parser.add_argument("--texts", type=int)
    parser.add_argument("--against", type=Path)
    flags = parser.parse_args()
    with threadpoolctl.threadpool_limits(1):
        jobs[flags.job](flags)


if __name__ == "__main__":
    main()
