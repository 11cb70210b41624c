import ast
import graphlib
import inspect
import re
import subprocess
import sys
from collections import Counter

import pytest
from support import ROOT, child_env

from memkraft import MemKraft
from memkraft.clients.known import CLIENTS
from memkraft.mixins.base import Base

# Top first. A module may import its own layer and those after it.
ADAPTERS = ["__main__", "cli", "integrations", "gateway", "mcp", "view", "tools"]
FACADE = ["__init__", "facade"]
INSIDE = ["mixins", "services", "index", "store"]
GROUND = ["clients", "disk", "text", "formats", "results", "limits", "errors", "lazy"]
LAYERS = ADAPTERS + FACADE + INSIDE + GROUND
ROOMS = [
    "hooks",
    "browse",
    "git",
    "transfer",
    "intake",
    "upkeep",
    "control",
    "agents",
    "lifecycle",
    "knowledge",
    "retrieval",
    "talk",
    "core",
]
IO = {"os", "io", "pathlib", "sqlite3", "socket", "subprocess", "shutil", "tempfile", "time", "threading"}
SOURCES = {
    ".".join(path.relative_to(ROOT / "memkraft").with_suffix("").parts): ast.parse(path.read_bytes())
    for path in (ROOT / "memkraft").rglob("*.py")
}
CODE = {module: ast.unparse(tree) for module, tree in SOURCES.items()}  # without comments


def imported(node):
    """Every import that runs, wherever it stands: its dotted name and what it is called."""
    if isinstance(node, ast.Import):
        yield from ((alias.name, alias.asname or alias.name) for alias in node.names)
    elif isinstance(node, ast.ImportFrom):
        assert not node.level, "imports are absolute"
        yield from ((f"{node.module}.{alias.name}", alias.asname or alias.name) for alias in node.names)
    elif not (isinstance(node, ast.If) and getattr(node.test, "id", "") == "TYPE_CHECKING"):
        for child in ast.iter_child_nodes(node):
            yield from imported(child)


def uses(module):
    """The modules of ours that it imports, or loads by naming them on a lazy package."""
    tree = SOURCES[module]
    bound = {alias: name for name, alias in imported(tree) if name.split(".")[0] == "memkraft"}
    attributes = [node for node in ast.walk(tree) if isinstance(node, ast.Attribute)]
    lazily = [f"{bound[node.value.id]}.{node.attr}" for node in attributes if getattr(node.value, "id", "") in bound]
    for name in [*bound.values(), *lazily]:
        parts = name.split(".")[1:]
        found = (".".join(parts[:end]) for end in range(len(parts), 0, -1))
        if (target := next((other for other in found if other in SOURCES), None)) and target != module:
            yield target


GRAPH = {module: set(uses(module)) for module in SOURCES}


def layer(module):
    return module.split(".")[0]


@pytest.mark.slow
def test_only_the_standard_library_is_imported():
    for module, tree in SOURCES.items():
        for package in {name.split(".")[0] for name, _ in imported(tree)} - {"memkraft"}:
            assert package in sys.stdlib_module_names or layer(module) == "integrations", (module, package)
            assert not (layer(module) in ("text", "formats") and package in IO), (module, package)


def test_imports_point_down():
    for module, targets in GRAPH.items():
        for target in targets:
            assert LAYERS.index(layer(target)) >= LAYERS.index(layer(module)), (module, target)
            if layer(module) == layer(target) == "services":
                assert ROOMS.index(target.split(".")[1]) >= ROOMS.index(module.split(".")[1]), (module, target)
            assert not (layer(module) == layer(target) == "mixins" and target != "mixins.base"), (module, target)


def test_no_modules_import_each_other():
    assert len(list(graphlib.TopologicalSorter(GRAPH).static_order())) == len(GRAPH)


def test_only_the_index_speaks_sql():
    for module in (module for module in SOURCES if layer(module) != "index" and module != "clients.opencode"):
        assert not re.search(r"sqlite3|\bSELECT\b|\._db\b", CODE[module]), module


# All that shows stored text. The vectors' upkeep reads every passage, and shows none.
READERS = (
    "services.retrieval",
    "services.talk",
    "services.agents",
    "services.hooks",
    "services.browse",
    "services.transfer.export",
)
LISTS = ("describe", "tiers", "scopes", "survey", "status", "ask")


def test_what_is_shown_comes_through_the_gate():
    readers = [module for module in SOURCES if module.startswith(READERS) or module.rpartition(".")[2] in LISTS]
    for module in set(readers) - {"services.retrieval.vectors"}:
        assert GRAPH[module].isdisjoint({"index.snapshot", "index.views", "services.core.supersession"}), module
        source = CODE[module]
        assert not re.search(r"space\.query\(|index\.read\(|\._snapshot\b|conventions\.", source), module


def test_only_its_record_names_a_client():
    named = re.compile("|".join(rf"== '{name}'|in \('{name}'" for name in CLIENTS))
    assert [module for module in SOURCES if layer(module) != "clients" and named.search(CODE[module])] == []


def test_a_search_loads_no_writer(tmp_path):
    script = "import sys, memkraft; memkraft.MemKraft(sys.argv[1]).search('kiln'); print(*sys.modules)"
    done = subprocess.run([sys.executable, "-c", script, tmp_path], capture_output=True, text=True, env=child_env())
    loaded = done.stdout.split()
    assert "memkraft.services.retrieval.search" in loaded
    assert "memkraft.services.core.transaction" not in loaded
    assert "memkraft.formats.frontmatter" not in loaded


@pytest.mark.slow
def test_the_library_never_prints():
    for module in (module for module in SOURCES if layer(module) not in ADAPTERS):
        assert "print" not in {node.id for node in ast.walk(SOURCES[module]) if isinstance(node, ast.Name)}, module


MIXINS = MemKraft.__bases__


def test_no_two_mixins_define_one_name():
    names = Counter(name for owner in (MemKraft, *MIXINS) for name in vars(owner) if not name.startswith("__"))
    assert [name for name, count in names.items() if count > 1] == []


@pytest.mark.parametrize("mixin", MIXINS)
def test_a_mixin_holds_no_state_and_calls_no_sibling(mixin):
    assert mixin.__bases__ == (Base,)
    for node in ast.walk(ast.parse(inspect.getsource(mixin))):
        assert not isinstance(node, ast.With | ast.Lambda | ast.Try), "logic belongs in a service"
        if isinstance(node, ast.Attribute) and getattr(node.value, "id", "") == "self":
            assert isinstance(node.ctx, ast.Load)
            assert node.attr in {*vars(mixin), *vars(Base), *Base.__annotations__}


def test_nothing_else_imports_an_adapter():
    importers = {layer(module) for module, targets in GRAPH.items() if "integrations" in map(layer, targets)}
    assert importers == {"integrations"}
