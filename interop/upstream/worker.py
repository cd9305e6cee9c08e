"""`python -P worker.py PACKAGE [FLAG ...]`: a small mlir-opt on one bindings package.

It runs apart, because upstream's parser can crash on a broken file.
"""

import sys
from importlib import import_module
from typing import Any


def new_context(package: str, ir: Any) -> Any:
    context = ir.Context()
    if package == "jaxlib.mlir":  # It registers no dialect by itself.
        registry = ir.DialectRegistry()
        import_module(f"{package}._mlir_libs._jax_mlir_ext").register_dialects(registry)
        context.append_dialect_registry(registry)
        for name in ("stablehlo", "chlo", "sdy"):
            import_module(f"{package}.dialects.{name}").register_dialect(context)
    elif package == "torch_mlir":
        import_module(f"{package}.dialects.torch").register_dialect(context)
    return context


def main(package: str, *flags: str) -> int:
    ir = import_module(f"{package}.ir")
    context = new_context(package, ir)
    context.allow_unregistered_dialects = "--allow-unregistered-dialect" in flags
    try:
        module = ir.Module.parse(sys.stdin.buffer.read(), context)
    except ir.MLIRError as error:
        for found in error.error_diagnostics:
            place = str(found.location).removeprefix('loc("-"').removesuffix(")")
            print(f"<stdin>{place}: error: {found.message}", file=sys.stderr)
        return 1
    if "--emit-bytecode" in flags:
        module.operation.write_bytecode(sys.stdout.buffer)
    else:
        options = {"print_generic_op_form": True, "enable_debug_info": True, "binary": True}
        module.operation.print(file=sys.stdout.buffer, **options)
    return 0


if __name__ == "__main__":
    sys.exit(main(*sys.argv[1:]))
