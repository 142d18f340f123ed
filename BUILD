load("@rules_python//python:defs.bzl", "py_binary", "py_library", "py_test")

package(default_visibility = ["//visibility:public"])

py_library(
    name = "lib",
    srcs = glob(["dam_ibp/**/*.py"]),
    data = glob(
        [
            "dam_ibp/models/shipped/**",
            "dam_ibp/report/templates/*",
            "flags/**/*.cfg",
        ],
    ),
    imports = ["."],
)

[
    py_binary(
        name = name,
        srcs = [main],
        main = main,
        deps = [":lib"],
    )
    for name, main in {
        "credal": "dam_ibp/credal/__main__.py",
        "evaluate": "evaluate.py",
        "reproduce": "dam_ibp/reproduce/__main__.py",
        "train": "train.py",
    }.items()
]

py_library(
    name = "test_support",
    testonly = True,
    srcs = glob(["tests/*.py"]),
    data = glob([
        "docs/**",
        "tests/saved/**",
    ]) + [
        "evaluate.py",
        "pyproject.toml",
        "train.py",
    ],
    deps = [":lib"],
)

[
    py_test(
        name = part + "_test",
        size = "large",
        srcs = ["tests/run_pytest.py"],
        args = ["tests/" + part],
        data = glob(
            ["tests/%s/**" % part],
            exclude = ["**/__pycache__/**"],
        ),
        main = "tests/run_pytest.py",
        deps = [":test_support"],
    )
    for part in [
        "api",
        "cli",
        "credal",
        "data",
        "evaluation",
        "files",
        "layers",
        "models",
        "report",
        "teaching",
        "training",
        "verify",
    ]
]
