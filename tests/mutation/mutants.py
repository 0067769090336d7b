"""The mutation operators, and the application of one mutant to an imported module."""

import ast
import copy
import inspect
from collections import Counter
from dataclasses import dataclass
from types import CodeType, ModuleType

_WORD_PAIRS = [
    ("baselines", "others"),
    ("lower", "upper"),
    ("lsl", "usl"),
    ("probability", "complement"),
    ("median", "mean"),
    ("eti", "hdi"),
    ("kappa", "nu"),
    ("high", "low"),
    ("first", "last"),
    ("min", "max"),
    ("minimum", "maximum"),
    ("any", "all"),
    ("MET", "FAILED"),
]
WORD_REPLACEMENTS = dict(_WORD_PAIRS) | {b: a for a, b in _WORD_PAIRS} | {"UNDECIDED": "MET"}
OPERATOR_REPLACEMENTS = {
    ast.Lt: ast.LtE,
    ast.LtE: ast.Lt,
    ast.Gt: ast.GtE,
    ast.GtE: ast.Gt,
    ast.Eq: ast.NotEq,
    ast.NotEq: ast.Eq,
    ast.Add: ast.Sub,
    ast.Sub: ast.Add,
    ast.Mult: ast.Div,
    ast.Div: ast.Mult,
}
# Messages, annotations and checks of invariants decide nothing.
IGNORED_NODES = (ast.JoinedStr, ast.Assert)
IGNORED_FIELDS = {"annotation", "returns", "decorator_list", "exc"}
IGNORED_KEYWORDS = {"strict", "dtype"}
MAX_SOURCE_LENGTH = 60


@dataclass
class Mutant:
    """`node` replaced by `replacement`, in the function or constant `definition` of `module`.

    `name` has no line number, so that it stays valid when other code moves. A test can detect the
    mutant only if it executes one of `lines`.
    """

    name: str
    module: ModuleType
    tree: ast.Module
    qualified_name: str
    definition: ast.stmt
    node: ast.AST
    replacement: ast.AST
    lines: set[int]


def replace_fields(node, **fields):
    mutated = copy.copy(node)
    vars(mutated).update(fields)
    return mutated


def replace_words(identifier):
    words = identifier.split("_")
    for index, word in enumerate(words):
        if word in WORD_REPLACEMENTS:
            yield "_".join([*words[:index], WORD_REPLACEMENTS[word], *words[index + 1 :]])


def drop_each_element(node, *fields):
    """Yield `node` without each element of the parallel lists in `fields`."""
    for index in range(len(getattr(node, fields[0]))):
        lists = {field: getattr(node, field) for field in fields}
        yield replace_fields(node, **{key: x[:index] + x[index + 1 :] for key, x in lists.items()})


def mutate_value(node, variables):
    """Yield other constants and names. A variable is replaced only by one of `variables`."""
    match node:
        case ast.Constant(value=bool(value)):
            yield ast.Constant(not value)
        case ast.Constant(value=int(value)):
            yield ast.Constant(1 if value == 0 else value - 1)
        case ast.Constant(value=float(value)):
            yield ast.Constant(float(f"{0.8 * value:g}"))
        case ast.Name(ctx=ast.Load()):
            names = replace_words(node.id)
            yield from (replace_fields(node, id=name) for name in names if name in variables)
        case ast.Attribute(ctx=ast.Load()):
            yield from (replace_fields(node, attr=name) for name in replace_words(node.attr))


def mutate_operator(node):
    """Yield `node` with another operator, or without one operand."""
    match node:
        case ast.Compare():
            for index, operator in enumerate(node.ops):
                if replacement := OPERATOR_REPLACEMENTS.get(type(operator)):
                    operators = [*node.ops[:index], replacement(), *node.ops[index + 1 :]]
                    yield replace_fields(node, ops=operators)
        case ast.BinOp():
            if replacement := OPERATOR_REPLACEMENTS.get(type(node.op)):
                yield replace_fields(node, op=replacement())
            yield from (node.left, node.right)
        case ast.BoolOp():
            for mutated in drop_each_element(node, "values"):
                yield mutated if len(mutated.values) > 1 else mutated.values[0]
        case ast.UnaryOp():
            yield node.operand


def mutate_structure(node):
    """Yield `node` without one element, without its index, or as an empty statement."""
    match node:
        case ast.List(ctx=ast.Load()) | ast.Tuple(ctx=ast.Load()) | ast.Set():
            yield from drop_each_element(node, "elts")
        case ast.Dict():
            yield from drop_each_element(node, "keys", "values")
        case ast.Subscript(ctx=ast.Load(), slice=ast.Name()):
            yield node.value
        case (
            ast.AugAssign()
            | ast.Assign(targets=[ast.Subscript()])
            | ast.Expr(value=ast.Call() | ast.Yield() | ast.YieldFrom())
        ):
            yield ast.Pass()


def generate_replacements(node, variables, start_line):
    """Yield each node below `node`, a replacement, and the first line of its statement."""
    if isinstance(node, IGNORED_NODES) or getattr(node, "arg", None) in IGNORED_KEYWORDS:
        return
    if isinstance(node, ast.stmt):
        start_line = node.lineno
    for mutated in (
        *mutate_value(node, variables),
        *mutate_operator(node),
        *mutate_structure(node),
    ):
        yield node, mutated, start_line
    for field, value in ast.iter_fields(node):
        for child in value if isinstance(value, list) else [value]:
            if isinstance(child, ast.AST) and field not in IGNORED_FIELDS:
                if field in ("test", "ifs"):
                    yield from ((child, ast.Constant(flag), start_line) for flag in (True, False))
                yield from generate_replacements(child, variables, start_line)


def list_definitions(tree):
    """Yield the qualified name and the node of each function, method and module constant."""
    for node in tree.body:
        match node:
            case ast.FunctionDef(name=name) | ast.Assign(targets=[ast.Name(id=name)]):
                if isinstance(node, ast.FunctionDef) or name.isupper():
                    yield name, node
            case ast.ClassDef():
                methods = (item for item in node.body if isinstance(item, ast.FunctionDef))
                yield from ((f"{node.name}.{method.name}", method) for method in methods)


def list_names(tree):
    return [node for node in ast.walk(tree) if isinstance(node, ast.Name)]


def describe_change(node, replacement):
    """Return 'old -> new', without most of a long common prefix or suffix."""
    old, new = ast.unparse(node), ast.unparse(replacement)
    if len(new) > MAX_SOURCE_LENGTH:
        pairs = enumerate(zip(old, new, strict=False))
        difference = next((index for index, (a, b) in pairs if a != b), len(new))
        start = old.rfind(" ", 0, max(difference - 10, 0)) + 1
        old, new = old[start:], new[start:]
    return f"{old[:MAX_SOURCE_LENGTH].strip()} -> {new[:MAX_SOURCE_LENGTH].strip()}"


def generate_mutants(module):
    """Yield each mutant of `module`, with a unique name."""
    tree, name_counts = ast.parse(inspect.getsource(module)), Counter()
    for qualified_name, definition in list_definitions(tree):
        variables = {node.id for node in list_names(definition)} | {*vars(module)}
        variables |= {"any", "all", "min", "max"}
        is_constant = isinstance(definition, ast.Assign)
        for root in [definition.value] if is_constant else definition.body:
            for node, replacement, start_line in generate_replacements(
                root, variables, root.lineno
            ):
                lines = set(range(start_line, node.end_lineno + 1))
                if is_constant:
                    lines = {use.lineno for use in list_names(tree) if use.id == qualified_name}
                prefix = f"{module.__name__.removeprefix('bayesnorm.')}:{qualified_name}"
                name = f"{prefix}: {describe_change(node, replacement)}"
                name_counts[name] += 1
                if name_counts[name] > 1:
                    name += f" #{name_counts[name]}"
                yield Mutant(
                    name, module, tree, qualified_name, definition, node, replacement, lines
                )


def apply_mutant(mutant):
    """Change the imported module irreversibly, so call this in a child process. No file changes."""

    class Transformer(ast.NodeTransformer):
        def visit(self, node):
            return mutant.replacement if node is mutant.node else self.generic_visit(node)

    def compile_tree(tree):
        return compile(ast.fix_missing_locations(tree), mutant.module.__file__, "exec")

    Transformer().visit(mutant.definition)
    if isinstance(mutant.definition, ast.Assign):
        exec(compile_tree(ast.Module([mutant.definition], [])), vars(mutant.module))
        return
    names, function = mutant.qualified_name.split("."), mutant.module
    for name in names:
        function = vars(function)[name]
    # Replacing `__code__` also reaches the modules that imported the function by name.
    function = inspect.unwrap(getattr(function, "fget", getattr(function, "func", function)))
    if function.__closure__:  # The new code must keep this cell, even if it has lost `super()`.
        mutant.definition.body.append(ast.Expr(ast.Name("__class__", ast.Load())))
    code = compile_tree(mutant.tree)
    for name in names:
        [code] = [x for x in code.co_consts if isinstance(x, CodeType) and x.co_name == name]
    function.__code__ = code
