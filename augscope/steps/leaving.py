"""Members of steps whose callers are moving to `Traits`."""

from typing import Any, ClassVar

from augscope.core.settings import Settings


def _trait(name: str, default: Any) -> Any:
    return property(lambda self: getattr(getattr(self, "traits", None), name, default))


class Leaving(Settings):
    reads: ClassVar[Any] = _trait("reads", "pixels")
    always_random: ClassVar[Any] = _trait("random", False)
    partner_count: ClassVar[Any] = _trait("partners", 0)
    layer_count: ClassVar[Any] = _trait("layers", 1)
    uses_depth: ClassVar[Any] = _trait("uses_depth", False)
    draw_by_draw: ClassVar[Any] = _trait("holds_pixels", False)
    changes_picture: ClassVar[bool] = True
    draw_seconds: ClassVar[Any] = 1e-2
    needs_mask: ClassVar[Any] = property(lambda self: self.reads == "mask")
    is_opaque: ClassVar[Any] = property(lambda self: self.reads == "pixels")
    holds_pixels: ClassVar[Any] = _trait("holds_pixels", False)

    def metric_named(self, key: str) -> Any:
        return next((metric for metric in getattr(self, "metrics", ()) if metric.key == key), None)
