"""An audit beside two simple searches with the same number of queries.

DAM_IBP_DATA=DIR python -m benchmarks.audit MODEL FILE TEXTS BUDGET

FILE is under DAM_IBP_DATA. Each search is held to the number of queries that the audit made for
that text.
"""

import itertools
import os
import sys
import time
from pathlib import Path

import numpy as np
import threadpoolctl

from dam_ibp.data.example_file import ExampleFile, ExampleFormat
from dam_ibp.models import storage
from dam_ibp.verify import runner, searches
from dam_ibp.verify.options import Options


def audit(classifier, examples, budget):
    """Returns the results, the queries for each example, and the share of the time in the model."""
    inside, forward, cases = [0.0], classifier._forward, []

    def timed(inputs):
        started = time.process_time()
        logits = forward(inputs)
        inside[0] += time.process_time() - started
        return logits

    def decide(case):
        cases.append(case)
        return runner.decide(case)

    classifier._forward, started = timed, time.process_time()
    results = run(classifier, examples, Options(budget=budget), decide)
    share = inside[0] / (time.process_time() - started)
    return results, {case.example.row: case.spent for case in cases}, share


def run(classifier, examples, options, search):
    batches = classifier.map(search, classifier.cases(examples, options), 1)
    return list(itertools.chain(*batches))


def greedy(case):
    """Leave-one-out: deletes for good the word without which the model is most confident."""
    searches.beam(case, width=1, stop_at_witness=False)


def random(case):
    """How many words go is uniform, and so is which. A repeat costs nothing."""
    generator, words = np.random.default_rng(0), len(case.full)
    places = generator.permuted(np.tile(np.arange(words), (20 * int(case.left), 1)), axis=1)
    case.score(places >= generator.integers(1, words, (len(places), 1)))


def main(name, file, texts, budget):
    threadpoolctl.threadpool_limits(1)
    classifier = storage.load(f"hf:{name}")
    format = ExampleFormat(label_column="-", skip_bad_rows=True)
    source = ExampleFile(Path(os.environ["DAM_IBP_DATA"], file), format, None, classifier.problem)
    examples = list(itertools.islice(source, int(texts)))
    results, queries, share = audit(classifier, examples, int(budget))
    print(f"{np.mean(list(queries.values())):.1f} queries a text; {share:.1%} in the model")
    rises = {r.row: r.witness.confidence - r.confidence if r.witness else 0 for r in results}
    print(f"audit: mean rise {np.mean(list(rises.values())):.3f}")
    for search in (greedy, random):

        def behind(case, search=search):
            case.budget = queries[case.example.row]
            if case.most:
                search(case)
            rise = case.best.confidence - case.nominal if case.violated else 0
            return rise, rises[case.example.row] - rise

        found, lead = np.array(run(classifier, examples, Options(), behind)).T
        print(
            f"{search.__name__}: mean rise {found.mean():.3f}; the audit is ahead on "
            f"{(lead > 1e-3).sum()} texts, and behind on {(lead < -1e-3).sum()}",
            flush=True,
        )


if __name__ == "__main__":
    main(*sys.argv[1:])
