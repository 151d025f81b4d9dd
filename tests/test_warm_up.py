from tests.support import run_python


def test_warm_up_leaves_no_kernel_uncompiled():
    code = """
        import importlib, pkgutil, fastbow, fastbow.kernels as package
        from numba.core.dispatcher import Dispatcher
        fastbow.warm_up()
        for module in pkgutil.iter_modules(package.__path__, "fastbow.kernels."):
            for name, value in vars(importlib.import_module(module.name)).items():
                kernel = getattr(value, "dispatcher", value)
                if isinstance(kernel, Dispatcher):
                    print(name, len(kernel.signatures))
    """
    signatures = dict(map(str.split, run_python(code).splitlines()))
    assert {"find_ngrams", "spell_terms", "locate_strings"} < signatures.keys()
    assert [name for name, count in signatures.items() if count != "1"] == []
