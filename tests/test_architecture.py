import ast
import graphlib
import re
import sys
import tomllib
from importlib.metadata import packages_distributions

from tests import toy

# A part may import only those after it.
ORDER = [
    "cli",
    "reproduce",
    "api",
    "teaching",
    "training",
    "models",
    "layers",
    "evaluation",
    "credal",
    "report",
    "verify",
    "data",
    "files",
]
PLAIN = ("evaluation", "verify", "credal", "report", "files")  # without TensorFlow
SOURCES = sorted((toy.ROOT / "dam_ibp").rglob("*.py"))


def imports(path):
    for node in ast.walk(ast.parse(path.read_text())):
        if isinstance(node, ast.Import):
            yield from (alias.name.split(".") for alias in node.names)
        elif isinstance(node, ast.ImportFrom):
            yield from ([*node.module.split("."), alias.name] for alias in node.names)


def test_imports_run_downwards():
    for path in SOURCES:
        part = path.relative_to(toy.ROOT).parts[1].removesuffix(".py")
        if part in ORDER and path.name != "__main__.py":
            for package, *rest in imports(path):
                assert package != "dam_ibp" or rest[0] in ORDER[ORDER.index(part) :], path
                assert package not in ("tensorflow", "keras") or part not in PLAIN, path


def module_name(path):
    return ".".join(path.relative_to(toy.ROOT).with_suffix("").parts).removesuffix(".__init__")


def circle(imported):
    """A circle among modules, given the dotted names that each imports. None if there is none."""
    graph = {}
    for module, names in imported.items():
        # `from a import b` imports the module a.b, or else a name from a.
        graph[module] = {name if name in imported else name.rpartition(".")[0] for name in names}
    try:
        graphlib.TopologicalSorter(graph).prepare()
    except graphlib.CycleError as error:
        return error.args[1]
    return None


def test_no_import_runs_in_a_circle():
    """Imports in functions count, and so do those for types, and modules named in a string."""
    imported = {}
    for path in SOURCES:
        named = re.findall(r'"(dam_ibp(?:\.\w+)+)[":]', path.read_text())
        imported[module_name(path)] = {*map(".".join, imports(path)), *named} - {module_name(path)}
    assert circle(imported) is None
    imported["dam_ibp.verify.goal"].add("dam_ibp.verify.search.Search")
    assert "dam_ibp.verify.goal" in circle(imported)


def test_the_dependencies_are_those_in_use():
    def normal(name):
        return name.lower().replace("_", "-")

    modules = {name for path in SOURCES for name, *_ in imports(path)}
    owners = packages_distributions()
    used = {normal(owners[name][0]) for name in modules - sys.stdlib_module_names - {"dam_ibp"}}
    lines = (toy.ROOT / "requirements.txt").read_text().splitlines()
    assert all(">=" in line and "<" in line for line in lines)
    extras = tomllib.loads((toy.ROOT / "pyproject.toml").read_text())["project"]
    for extra in ("cluster", "hf", "onnx"):
        lines += extras["optional-dependencies"][extra]
    assert {normal(re.match(r"[\w-]+", line)[0]) for line in lines} == used | {
        "importlib-resources"
    }


def test_a_kind_of_model_is_named_only_by_its_table():
    """Elsewhere, adding a kind would mean an edit."""
    tables = {"training/config.py", "training/hypermodel.py"}
    for path in SOURCES:
        name = path.relative_to(toy.ROOT / "dam_ibp").as_posix()
        kinds = {part[2] for part in imports(path) if part[:2] == ["dam_ibp", "models"]}
        kinds &= {"dam", "external", "guarded"}
        if name.startswith(("training/", "evaluation/", "verify/")) or re.fullmatch(
            r"models/\w+\.py", name
        ):
            assert not kinds or name in tables, name
        for own, others in {"dam": {"external", "guarded"}, "external": {"dam", "guarded"}}.items():
            assert not (name.startswith(f"models/{own}/") and kinds & others), name
