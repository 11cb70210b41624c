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
from memkraft.core.mixin import Base
from memkraft.talk.clients.known import CLIENTS

# Top first. A module may import those of its own group and of the groups after it.
ADAPTERS = ["__main__", "cli", "connect", "hosts", "integrations", "gateway", "mcp", "view", "tools"]
FEATURES = [
    *(
        "talk.hooks",
        "talk.learning",
        "git",
        "transfer",
        "talk.capture",
        "transfer.common",
        "upkeep",
        "control",
        "agents",
        "facts.brief",
    ),
    *(
        "tiers",
        "notes.editing",
        "decay",
        "talk.learning.sources",
        "talk.learning.pieces",
        "talk.learning.journal",
        "notes.rename",
        "memories.review",
        "memories.describe",
        "links",
        "notes",
        "facts",
    ),
    *(
        "talk.channels",
        "talk.adding",
        "talk.episodes",
        "memories",
        "search.finding",
        "search.newest",
        "talk.recall",
        "search",
    ),
]
FORMATS = [
    "agents.format",
    "decay.format",
    "facts.format",
    "facts.timeline",
    "talk.format",
    "talk.messages",
    "talk.remarks",
    "talk.remedies",
    "talk.objections",
    "talk.commands",
]
GROUND = ["talk.clients", "formats", "markdown", "text", "results", "limits", "errors", "lazy"]
GROUPS = [*ADAPTERS, "__init__", "memory", "mixins", *FEATURES, "core", "index", "store", *GROUND]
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
        if parts[:1] == ["core"] and parts[1:2] and parts[1].istitle():  # a class that the package exports
            parts[1] = parts[1].lower()
        found = (".".join(parts[:end]) for end in range(len(parts), 0, -1))
        if (target := next((other for other in found if other in SOURCES), None)) and target != module:
            yield target


GRAPH = {module: set(uses(module)) for module in SOURCES}


def layer(module):
    """The group of a module: the one that names it most exactly."""
    if module.endswith(".mixin") and module != "core.mixin":
        return "mixins"
    if module in FORMATS:
        return "formats"
    return max((group for group in GROUPS if f"{module}.".startswith(f"{group}.")), key=len, default="lazy")


@pytest.mark.slow
def test_only_the_standard_library_is_imported():
    for module, tree in SOURCES.items():
        for package in {name.split(".")[0] for name, _ in imported(tree)} - {"memkraft"}:
            is_guest = layer(module) == "integrations" or module == "hosts.hermes_plugin"
            assert package in sys.stdlib_module_names or is_guest, (module, package)
            assert not (layer(module) in ("text", "markdown", "formats") and package in IO), (module, package)


def test_imports_point_down():
    pairs = [(module, target) for module, targets in GRAPH.items() for target in targets]
    assert [pair for pair in pairs if GROUPS.index(layer(pair[1])) < GROUPS.index(layer(pair[0]))] == []
    assert [pair for pair in pairs if layer(pair[0]) == layer(pair[1]) == "mixins"] == []


def test_no_modules_import_each_other():
    assert len(list(graphlib.TopologicalSorter(GRAPH).static_order())) == len(GRAPH)


def test_only_the_index_speaks_sql():
    for module in (module for module in SOURCES if layer(module) != "index" and module != "talk.clients.opencode"):
        assert not re.search(r"sqlite3|\bSELECT\b|\._db\b", CODE[module]), module


# All that shows stored text. The vectors' upkeep reads every passage, and shows none.
READERS = ("search", "talk.recall", "talk.hooks", "agents", "view.browse", "transfer.export", "memories.nearest")
LISTS = ("describe", "placing", "scopes", "survey", "status", "ask")


def test_what_is_shown_comes_through_the_gate():
    readers = [module for module in SOURCES if module.startswith(READERS) or module.rpartition(".")[2] in LISTS]
    for module in set(readers) - {"search.vectors"}:
        assert GRAPH[module].isdisjoint({"index.snapshot", "index.views", "core.supersession"}), module
        source = CODE[module]
        assert not re.search(r"space\.query\(|index\.read\(|\._snapshot\b|conventions\.", source), module


def test_only_its_record_names_a_client():
    named = re.compile("|".join(rf"== '{name}'|in \('{name}'" for name in CLIENTS))
    assert [module for module in SOURCES if layer(module) != "talk.clients" and named.search(CODE[module])] == []


def test_a_search_loads_no_writer(tmp_path):
    script = "import sys, memkraft; memkraft.MemKraft(sys.argv[1]).search('kiln'); print(*sys.modules)"
    done = subprocess.run([sys.executable, "-c", script, tmp_path], capture_output=True, text=True, env=child_env())
    loaded = done.stdout.split()
    assert "memkraft.search.finding" in loaded
    assert "memkraft.core.transaction" not in loaded
    assert "memkraft.markdown.frontmatter" not in loaded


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
        assert not isinstance(node, ast.With | ast.Lambda | ast.Try), "logic belongs in the feature's other modules"
        if isinstance(node, ast.Attribute) and getattr(node.value, "id", "") == "self":
            assert isinstance(node.ctx, ast.Load)
            assert node.attr in {*vars(mixin), *vars(Base), *Base.__annotations__}


def test_nothing_else_imports_an_adapter():
    importers = {layer(module) for module, targets in GRAPH.items() if "integrations" in map(layer, targets)}
    assert importers == {"integrations"}


def test_each_core_feature_has_its_folder_and_its_mixin():
    assert {"facts", "tiers", "decay", "links", "agents", "talk"} <= {
        mixin.__module__.split(".")[1] for mixin in MIXINS
    }
