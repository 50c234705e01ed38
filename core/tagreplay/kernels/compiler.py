"""Numba's side of kernels. Importing it takes longer than a small replay.

Numba's own nested functions are optimised again at every level of the call tree, and once for each
width of integer, which takes minutes. Here each helper is translated once, into one library, and
optimised only as part of a kernel.
"""

import inspect
from collections.abc import Callable
from contextlib import suppress
from types import FunctionType
from typing import Any

from llvmlite import ir
from numba import njit, types
from numba.core import caching, cgutils, codegen, compiler, registry
from numba.core.compiler_machinery import FunctionPass, register_pass
from numba.core.imputils import lower_builtin, lower_constant
from numba.core.typed_passes import NopythonTypeInference
from numba.core.typing import templates
from numba.np.arrayobj import make_array, populate_array

from tagreplay.kernels import records
from tagreplay.kernels.functions import INLINED, NEVER_INLINED, SOURCES, Function

_OPTIONS: Any = {"error_model": "numpy", "_nrt": False, "no_cfunc_wrapper": True}
_TARGET: Any = registry.cpu_target
_VOID, _WORD, _POINTER = ir.VoidType(), ir.IntType(64), ir.IntType(8).as_pointer()
_templates: dict[Function, Any] = {}


@register_pass(mutates_CFG=False, analysis_only=True)
class _CountNoReferences(FunctionPass):
    """Rows own no memory. Numba checks, by mistake for us, that only counted ones are returned."""

    _name = "count_no_references"

    def __init__(self) -> None:
        super().__init__()  # type: ignore[no-untyped-call]

    def run_pass(self, state: Any) -> bool:
        state.targetctx = state.targetctx.subtarget(enable_nrt=False)
        return False


class _Compiler(compiler.CompilerBase):
    def define_pipelines(self) -> list[Any]:
        passes = compiler.DefaultPassBuilder.define_nopython_pipeline(self.state)
        passes.add_pass_after(_CountNoReferences, NopythonTypeInference)
        passes.finalize()
        return [passes]


class _Cache(caching.FunctionCache):
    """Numba imports its whole compiler before it loads code, which takes four times as long."""

    def load_overload(self: Any, sig: Any, target_context: Any) -> Any:
        with self._guard_against_spurious_io_errors():
            return self._load_overload(sig, target_context)


class _Library(codegen.JITCodeLibrary):
    """All helpers so far. It stays open, and each kernel copies what it calls."""

    def __init__(self) -> None:
        super().__init__(_TARGET.target_context.codegen(), "helpers")  # type: ignore[no-untyped-call]
        self._results: dict[tuple[Function, Any], Any] = {}
        self.depth = 0  # of the helper that is being compiled

    def add(self, function: Function, given: Any) -> Any:
        kinds = tuple(
            types.int64 if isinstance(kind, types.Integer) else types.unliteral(kind)
            for kind in given
        )
        if (function, kinds) not in self._results:
            flags: Any = compiler.Flags()
            flags.no_compile = flags.no_cpython_wrapper = flags.no_cfunc_wrapper = True
            flags.error_model, flags.nrt = "numpy", True
            flags.forceinline = function in INLINED
            contexts = _TARGET.typing_context, _TARGET.target_context
            self.depth += 1
            try:
                self._results[function, kinds] = compiler.compile_extra(
                    *contexts, SOURCES[function], kinds, None, flags, {}, self, _Compiler
                )
            finally:
                self.depth -= 1
            if function in NEVER_INLINED:
                name = self._results[function, kinds].fndesc.llvm_func_name
                self._final_module.get_function(name).add_function_attribute("noinline")
        return self._results[function, kinds]

    def _ensure_finalized(self) -> None:
        self._shared_module = None  # Numba's copy for linking, which may lack the latest helpers


_HELPERS = _Library()


def compile_kernel(function: Function, name: str, *, nogil: bool) -> Function:
    """The function for Numba, which compiles or loads it at the first call."""
    for helper in SOURCES.keys() - _templates.keys():
        _declare(helper)
    kernel: Any = FunctionType(_entry.__code__, {"body": function}, name)
    kernel.__qualname__, kernel.__module__ = name, __name__
    kernel.__globals__["__name__"] = __name__
    compiled: Any = njit(kernel, nogil=nogil, **_OPTIONS)
    with suppress(RuntimeError):  # there is no folder to keep the compiled code in
        compiled._cache = _Cache(kernel)  # type: ignore[no-untyped-call]
    return compiled  # type: ignore[no-any-return]


body: Function


def _entry(*arguments: Any) -> Any:
    return body(*arguments)  # noqa: F821


def _declare(function: Function) -> None:
    class Template(templates.AbstractTemplate):
        key = function

        def generic(self, given: Any, named: Any) -> Any:
            signature = _HELPERS.add(function, given).signature
            return signature.replace(pysig=inspect.signature(function))

    def call(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        compiled = _HELPERS.add(function, signature.args)
        if not _HELPERS.depth:
            context.add_linking_libs([_HELPERS, *_HELPERS._linking_libraries])
        return context.call_internal(builder, compiled.fndesc, compiled.signature, values)

    _templates[function] = Template
    templates.infer_global(function, types.Function(Template))
    lower_builtin(function, types.VarArg(types.Any))(call)


@templates.infer_getattr
class _Methods(templates.AttributeTemplate):
    key = types.BaseNamedTuple

    def generic_resolve(self, owner: Any, name: str) -> Any:  # type: ignore[override]
        method: Any = getattr(owner.instance_class, name, None)
        if not inspect.isfunction(method) or method not in _templates:
            return None

        class Bound(_templates[method]):  # type: ignore[valid-type,misc]
            def generic(self, given: Any, named: Any) -> Any:
                return super().generic((owner, *given), named).as_method()

        return types.BoundFunction(Bound, owner)


@lower_constant(types.DType)  # type: ignore[untyped-decorator]
def _dtype(context: Any, builder: Any, kind: Any, value: Any) -> Any:
    return context.get_dummy_value()


def _primitive(function: Function, result: Callable[..., Any]) -> Callable[[Function], None]:
    """Compile calls of `function` to the given instructions. Its integers have 64 bits."""

    def declare(instructions: Function) -> None:
        class Template(templates.AbstractTemplate):
            key = function

            def generic(self, given: Any, named: Any) -> Any:
                kinds = [types.int64 if isinstance(k, types.Integer) else k for k in given]
                return result(*kinds)(*kinds)

        templates.infer_global(function, types.Function(Template))
        lower_builtin(function, types.VarArg(types.Any))(instructions)

    return declare


@_primitive(records.view, lambda dtype, *_: types.Array(dtype.dtype, 1, "C"))
def _view(context: Any, builder: Any, signature: Any, values: Any) -> Any:
    array = make_array(signature.return_type)(context, builder)
    size = _WORD(context.get_abi_sizeof(context.get_data_type(signature.return_type.dtype)))
    data = builder.inttoptr(values[1], array.data.type)
    populate_array(array, data, [values[2]], [size], size, meminfo=None)
    return array._getvalue()


@_primitive(records.record_at, lambda dtype, _: dtype.dtype)
def _record_at(context: Any, builder: Any, signature: Any, values: Any) -> Any:
    return builder.inttoptr(values[1], context.get_value_type(signature.return_type))


@_primitive(records.as_matrix, lambda *_: types.Array(types.float64, 2, "C"))
def _as_matrix(context: Any, builder: Any, signature: Any, values: Any) -> Any:
    row, columns = make_array(signature.args[0])(context, builder, values[0]), values[1]
    matrix = make_array(signature.return_type)(context, builder)
    shape = [builder.sdiv(row.nitems, columns), columns]
    strides = [builder.mul(columns, _WORD(8)), _WORD(8)]
    populate_array(matrix, row.data, shape, strides, _WORD(8), meminfo=None)
    return matrix._getvalue()


@_primitive(records.every, lambda _: types.range_state64_type)
def _every(context: Any, builder: Any, signature: Any, values: Any) -> Any:
    return context.get_function(range, signature)(builder, values)


@_primitive(records.bit_length, lambda _: types.int64)
def _bit_length(context: Any, builder: Any, signature: Any, values: Any) -> Any:
    return builder.sub(_WORD(64), builder.ctlz(values[0], ir.IntType(1)(0)))


@_primitive(records.square_root, lambda number: number)
def _square_root(context: Any, builder: Any, signature: Any, values: Any) -> Any:
    return builder.call(builder.module.declare_intrinsic("llvm.sqrt", [values[0].type]), values)


@_primitive(records.move_bytes, lambda *_: types.none)
def _move_bytes(context: Any, builder: Any, signature: Any, values: Any) -> Any:
    target, source = (builder.inttoptr(address, _POINTER) for address in values[:2])
    cgutils.raw_memmove(builder, target, source, values[2], 1)
    return context.get_dummy_value()


@_primitive(records.clear_bytes, lambda *_: types.none)
def _clear_bytes(context: Any, builder: Any, signature: Any, values: Any) -> Any:
    cgutils.memset(builder, builder.inttoptr(values[0], _POINTER), values[1], 0)
    return context.get_dummy_value()


@_primitive(records.prefetch, lambda *_: types.none)
def _prefetch(context: Any, builder: Any, signature: Any, values: Any) -> Any:
    row = make_array(signature.args[0])(context, builder, values[0])
    item = builder.bitcast(builder.gep(row.data, [values[1]]), _POINTER)
    arguments = [item, *map(ir.IntType(32), (0, 3, 1))]  # to read, into every cache, as data
    kind = ir.FunctionType(_VOID, [each.type for each in arguments])
    builder.call(builder.module.declare_intrinsic("llvm.prefetch", [_POINTER], kind), arguments)
    return context.get_dummy_value()


@_primitive(records.call_back, lambda *_: types.none)
def _call_back(context: Any, builder: Any, signature: Any, values: Any) -> Any:
    function = builder.inttoptr(values[0], ir.FunctionType(_VOID, [_WORD, _WORD]).as_pointer())
    builder.call(function, values[1:])
    return context.get_dummy_value()
