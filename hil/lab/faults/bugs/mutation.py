"""Inside a service: compile a module with all its mutants in it, each behind a switch.

A switch is live only while a MAC update runs. A mutant that broke the creation of ports too would
be caught by any test, and say nothing about ours.
"""

import ast
import contextlib
import contextvars
import hashlib
import importlib.machinery
import json
import re
import time
from collections.abc import Callable, Iterator, Mapping
from dataclasses import asdict, dataclass, field
from pathlib import Path
from types import CodeType, ModuleType
from typing import Any

from .kit import FIRED, SELECTED

# Services that start while this folder exists have mutants, and list them in it.
FOLDER = "mutants"
REACHED = "reached"
PREFIX = "mutant:"

Entries = Mapping[str, Callable[[dict[str, Any]], object]]


def _is_update_of_mac(local: dict[str, Any]) -> bool:
    port = local["body"].get("port") if isinstance(local["body"], dict) else None
    return not local["is_create"] and isinstance(port, dict) and "mac_address" in port


# Each module, with its functions in which a MAC update may begin, and how their arguments tell.
MODULES: Mapping[str, Entries] = {
    "neutron.api.v2.base": {"prepare_request_body": _is_update_of_mac},
    "neutron_lib.api.converters": {},
    "neutron_lib.api.validators": {},
    "neutron_lib.api.validators.allowedaddresspairs": {},
    "neutron.plugins.ml2.plugin": {
        "update_port": lambda local: "mac_address" in local["port"]["port"]
    },
    "neutron.db.allowedaddresspairs_db": {},
    "neutron.db.db_base_plugin_common": {},
    "neutron.db.db_base_plugin_v2": {},
    "neutron.db.ipam_backend_mixin": {},
    "neutron.db.ipam_pluggable_backend": {},
    "neutron.ipam.drivers.neutrondb_ipam.driver": {},
    "ironic.conductor.manager": {
        "update_port": lambda local: "address" in local["port_obj"].obj_what_changed(),
        "update_portgroup": lambda local: "address" in local["portgroup_obj"].obj_what_changed(),
    },
    "ironic.drivers.modules.network.common": {},
    "ironic.common.neutron": {},
}

_CONCERN = re.compile(r"(?<![a-z])(macs?|address(es)?|ips?|pairs?|eui64)(?![a-z])", re.IGNORECASE)
_OLD, _NEW = ("old_", "orig_", "original_"), ("new_", "updated_", "")


@dataclass(frozen=True)
class Mutant:
    """One small change to a line of a service."""

    name: str  # it outlasts a change to other lines
    module: str
    line: int
    change: str


class _Mutator(ast.NodeTransformer):
    def __init__(self, module: str, entries: Entries) -> None:
        self.mutants: dict[str, Mutant] = {}
        self._module, self._entries = module, entries
        self._function = ""
        self._bound: set[str] = set()  # the function's variables that have a value by now
        self._concerned = False

    def visit_FunctionDef(self, node: ast.FunctionDef) -> ast.AST:
        outer = self._function, self._bound
        self._function = node.name
        self._bound = {one.arg for one in ast.walk(node.args) if isinstance(one, ast.arg)}
        node.body = [self.visit(statement) for statement in node.body]
        self._function, self._bound = outer
        if node.name in self._entries:
            scope = ast.parse(f"__updating__({node.name!r}, locals())", mode="eval").body
            node.body = [ast.With([ast.withitem(scope)], node.body)]
        return node

    def visit_For(self, node: ast.For) -> ast.AST:
        self._bound |= {one.id for one in ast.walk(node.target) if isinstance(one, ast.Name)}
        return self.generic_visit(node)

    def visit_If(self, node: ast.If | ast.IfExp) -> ast.AST:
        text, outer = ast.unparse(node.test), self._concerned
        self._concerned = bool(self._function and _CONCERN.search(text))
        switch = self._concerned and self._switch(node, "invert", f"invert: {text}")
        test, node.test = self.visit(node.test), ast.Constant(None)
        self._concerned = outer
        self.generic_visit(node)
        if switch:
            test = ast.Compare(ast.UnaryOp(ast.Not(), test), [ast.Eq()], [switch])
        node.test = test
        return node

    visit_IfExp = visit_If

    def _visit_statement(self, node: ast.stmt) -> ast.AST:
        text = ast.unparse(node)
        idle = text.startswith(("LOG.", "msg =", "'", '"'))
        self._concerned = bool(self._function and not idle and _CONCERN.search(text))
        # Without a variable's first assignment, or a return, the code could only crash.
        targets = [one for target in getattr(node, "targets", []) for one in ast.walk(target)]
        assigned = {one.id for one in targets if isinstance(one, ast.Name)}
        needed = isinstance(node, ast.Return) or not assigned <= self._bound
        switch = self._concerned and not needed and self._switch(node, "drop", f"drop: {text}")
        self.generic_visit(node)
        self._concerned = False
        self._bound |= assigned
        return ast.If(switch, [ast.Pass()], [node]) if switch else node

    visit_Expr = visit_Assign = visit_AugAssign = visit_Raise = visit_Return = _visit_statement

    def visit_Name(self, node: ast.Name) -> ast.AST:
        if not (self._concerned and isinstance(node.ctx, ast.Load) and node.id in self._bound):
            return node
        other = next((name for name in _counterparts(node.id) if name in self._bound), None)
        if not other:
            return node
        switch = self._switch(node, "swap", f"swap: {other} for {node.id}")
        return ast.IfExp(switch, ast.Name(other, ast.Load()), node)

    def _switch(self, node: ast.stmt | ast.expr, operator: str, change: str) -> ast.expr:
        digest, name = f"{self._module} {change}", ""
        while not name or name in self.mutants:
            digest = hashlib.sha256(digest.encode()).hexdigest()
            name = f"{PREFIX}{self._function}:{operator}:{digest[:6]}"
        self.mutants[name] = Mutant(name, self._module, node.lineno, change)
        return ast.Call(ast.Name("__mutant__", ast.Load()), [ast.Constant(name)], [])


def _counterparts(name: str) -> Iterator[str]:
    for ours, theirs in ((_OLD, _NEW), (_NEW, _OLD)):
        for prefix in filter(name.startswith, ours):
            yield from (other + name.removeprefix(prefix) for other in theirs)


@dataclass
class _Update:
    selected: list[str]
    reached: set[str] = field(default_factory=set)


_running: contextvars.ContextVar[_Update | None] = contextvars.ContextVar("update", default=None)


class Loader(importlib.machinery.SourceFileLoader):
    """Compiles a module with its mutants, and lists them in the fault folder."""

    def __init__(self, name: str, path: str, directory: Path, entries: Entries) -> None:
        super().__init__(name, path)
        self._directory, self._entries = directory, entries

    def get_code(self, fullname: str) -> CodeType:
        mutator = _Mutator(self.name, self._entries)
        tree = ast.fix_missing_locations(mutator.visit(ast.parse(self.get_data(self.path))))
        listing = json.dumps([asdict(mutant) for mutant in mutator.mutants.values()])
        (self._directory / FOLDER / f"{self.name}.json").write_text(listing)
        return compile(tree, self.path, "exec", dont_inherit=True)

    def exec_module(self, module: ModuleType) -> None:
        vars(module).update(__mutant__=self._is_on, __updating__=self._updating)
        super().exec_module(module)

    def _is_on(self, name: str) -> bool:
        if not (update := _running.get()):
            return False
        if name in update.selected and name not in update.reached:
            _append(self._directory / FIRED, name)
        update.reached.add(name)
        return name in update.selected

    @contextlib.contextmanager
    def _updating(self, function: str, arguments: dict[str, Any]) -> Iterator[None]:
        if _running.get() or not self._entries[function](arguments):
            yield
            return
        update = _Update((self._directory / SELECTED).read_text().split())
        token = _running.set(update)
        try:
            yield
        finally:
            _running.reset(token)
            if not update.selected:
                line = " ".join([str(time.time()), *update.reached])
                _append(self._directory / FOLDER / REACHED, line)


def _append(path: Path, line: str) -> None:
    with path.open("a") as log:
        log.write(line + "\n")
