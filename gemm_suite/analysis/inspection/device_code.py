"""The lines of a kernel's device code, with those of every helper that it uses.

A helper counts whole: a function or a class, or in CUDA a constant or a macro. Host code does not
count.
"""

import ast
import inspect
import re
import textwrap
from collections.abc import Callable, Hashable, Iterable, Iterator
from typing import Any, TypeVar

from gemm_suite.cuda.sources import Source
from gemm_suite.triton_kernels.core.plan import Plan

from ..sources import PACKAGE, code_of

Node = TypeVar("Node", bound=Hashable)

_NESTED = re.compile(r"\([^()]*\)|\{[^{}]*\}|\[[^\[\]]*\]")
_KEYWORDS = {"__launch_bounds__", "alignas", "static_assert", "DECLARE_SHARED_MEMORY"}


def lines_with_helpers(plan: Plan) -> int:
    source = plan.kernel.source
    if source.suffix.lower() == ".cu":
        return cuda_lines(Source.read(source))
    calls: Any = plan.kernel.calls(plan)
    return triton_lines([call.function for call in calls])


def cuda_lines(source: Source) -> int:
    helpers = [x for text in source.headers.values() for x in _declarations(text)]
    named = [(text, _declared_names(text)) for text in helpers]

    def used_by(text: str) -> Iterator[str]:
        words = set(re.findall(r"\w+", text))
        return (helper for helper, names in named if names & words)

    return sum(len(text.splitlines()) for text in _reached(_declarations(source.text), used_by))


def triton_lines(kernels: Iterable[Any]) -> int:
    def text_of(function: Any) -> str:
        return textwrap.dedent(inspect.getsource(function))

    def used_by(function: Any) -> Iterator[Any]:
        scope = getattr(function, "__globals__", {})
        for node in ast.walk(ast.parse(text_of(function))):
            found = scope.get(node.id) if isinstance(node, ast.Name) else None
            if isinstance(node, ast.Attribute) and isinstance(node.value, ast.Name):
                found = getattr(scope.get(node.value.id), node.attr, None)
            found = getattr(found, "fn", found)
            is_code = inspect.isfunction(found) or inspect.isclass(found)
            if is_code and found.__module__.startswith(PACKAGE.name):
                yield found

    functions = _reached((kernel.fn for kernel in kernels), used_by)
    return sum(len(code_of(text_of(function), "a.py")) for function in functions)


def _reached(roots: Iterable[Node], used_by: Callable[[Node], Iterable[Node]]) -> set[Node]:
    reached, pending = set(), list(roots)
    while pending:
        if (node := pending.pop()) not in reached:
            reached.add(node)
            pending += used_by(node)
    return reached


def _declarations(text: str) -> Iterator[str]:
    """Those at the top level. Of the directives between them, only macros count."""
    lines: list[str] = []
    for line in code_of(text, "a.cu"):
        is_directive = line.startswith("#") and not re.match(r"#define \w+[ (]", line)
        if not lines and (is_directive or re.match(r"namespace \w+ \{$|\}", line)):
            continue
        lines.append(line.rstrip())
        whole = "\n".join(lines)
        is_macro, is_closed = whole.startswith("#"), whole.count("{") == whole.count("}")
        if not whole.endswith("\\") if is_macro else is_closed and whole.endswith((";", "}")):
            yield whole
            lines = []


def _declared_names(declaration: str) -> set[str]:
    if macro := re.match(r"#define (\w+)", declaration):
        return {macro[1]}
    outline = re.sub(r"\Atemplate <.*?>\n", "", declaration, flags=re.DOTALL)
    while _NESTED.search(outline):
        outline = _NESTED.sub("@", outline)
    return (
        set(re.findall(r"(\w+) ?(?:@|=(?!=)|:(?!:))", re.sub(r"=[^,;]*", "=", outline))) - _KEYWORDS
    )
