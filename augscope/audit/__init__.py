"""Whether the labels that a pipeline or a loader gives are right for its pixels, found from outside with probe images.

The package can be called, so that ``augscope.audit(...)`` works whether the name gives the function or the package.
"""

import sys
from types import ModuleType

from augscope.audit.auditor import audit
from augscope.audit.findings import Findings
from augscope.core.findings import Finding

__all__ = ["Finding", "Findings", "audit"]


class _CallablePackage(ModuleType):
    __call__ = staticmethod(audit)


sys.modules[__name__].__class__ = _CallablePackage
