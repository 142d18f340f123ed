"""The radius of scikit-learn's TF-IDF on each IMDB test review, up to 20 deletions.

DAM_IBP_DATA=DIR python -m benchmarks.pipelines
"""

import numpy as np

import dam_ibp
from benchmarks.own_models import columns, fitted

MOST = 20


def main():
    pipeline, (texts, labels) = fitted("imdb_large_train"), columns("imdb_test")
    results = dam_ibp.from_sklearn(pipeline).verify(texts, max_deletions=MOST)
    radius = np.array([result.radius for result in results])
    is_right = np.array([result.prediction for result in results]) == labels
    is_settled = np.array([result.radius_exact for result in results]) | (radius == MOST)
    leads = [np.diff(list(result.logits.values()))[0] for result in results]
    fooled = [result for result in results if result.witness]
    again = pipeline.predict([result.witness.text for result in fooled])
    lengths = [len(result.text_tokens) for result in results]
    print(f"{len(texts)} reviews of {np.mean(lengths):.0f} words, and at most {max(lengths)}")
    print(f"{is_settled.mean():.1%} have an exact radius, or {MOST} or more")
    print(f"accuracy {is_right.mean():.1%}; the median radius is {np.median(radius):.0f}")
    for size in 1, 3, 10, MOST:
        print(f"right and proved at {size}: {np.mean(is_right & (radius >= size)):.1%}")
    print(f"logits differ by {np.abs(leads - pipeline.decision_function(texts)).max():.1g} at most")
    print(f"{sum(again != [each.prediction for each in fooled])} of {len(fooled)} witnesses replay")


if __name__ == "__main__":
    main()
