"""Numba's compiler, told to use all of AVX-512. On Intel, LLVM would keep to half of its width.

Numba's own setting for that would change the user's functions too.
"""

from typing import Any

from numba.core import compiler, compiler_machinery, lowering
from numba.core.typed_passes import NativeLowering


class _WideLower(lowering.Lower):
    def setup_function(self, fndesc: object) -> None:
        super().setup_function(fndesc)
        # llvmlite's own `add` refuses attributes that are strings.
        set.add(self.function.attributes, '"prefer-vector-width"="512"')


@compiler_machinery.register_pass(mutates_CFG=True, analysis_only=False)
class _WideLowering(NativeLowering):
    _name, lowering_class = "dam_ibp_wide_lowering", _WideLower


class WideCompiler(compiler.CompilerBase):
    def define_pipelines(self) -> list[Any]:
        pipeline = compiler.DefaultPassBuilder.define_nopython_pipeline(self.state)
        pipeline.passes = [
            (_WideLowering if step is NativeLowering else step, name)
            for step, name in pipeline.passes
        ]
        pipeline.finalize()
        return [pipeline]
