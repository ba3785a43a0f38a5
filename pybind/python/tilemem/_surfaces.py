"""The values that `SurfaceLayout` takes and gives."""

from typing import NamedTuple


class Block(NamedTuple):
    """Stands for any format: the bytes of one element, and its size in texels."""

    bytes: int
    width: int = 1
    height: int = 1


class SurfaceSubresource(NamedTuple):
    """Where one mip of one layer lies."""

    texels: tuple[int, int, int]
    elements: tuple[int, int, int]
    linear_offset: int
    linear_bytes: int
    swizzled_offset: int
    swizzled_bytes: int
    """From its first tile to the end of its last. The small mips of a tail share theirs."""


class LayoutOption(NamedTuple):
    """A keyword that `SurfaceLayout` takes for some layouts."""

    name: str
    values: tuple[int, ...]
    """Empty if it is a free number."""
    about: str


class LayoutInfo(NamedTuple):
    """One of `layouts()`."""

    name: str
    modifier: int | None
    options: list[LayoutOption]
    about: str
