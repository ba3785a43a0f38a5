"""Objects as text: their `repr`s, and a device's state as JSON."""

import json
from enum import Enum
from typing import Any

from tilemem._enums import Dimension, ResourceKind
from tilemem._native import Device, Heap, Resource, ResourceDesc


def rebuild(cls: Any, method: str | None, /, **keywords: int | None) -> Any:
    """Unpickles a value that is made with keywords."""
    return (getattr(cls, method) if method else cls)(**keywords)


def resource_desc(desc: ResourceDesc) -> str:
    """The call that makes `desc`."""
    method, arguments = {
        Dimension.BUFFER: ("buffer", ["width"]),
        Dimension.TEXTURE1D: ("texture_1d", ["format", "width"]),
        Dimension.TEXTURE2D: ("texture_2d", ["format", "width", "height"]),
        Dimension.TEXTURE3D: ("texture_3d", ["format", "width", "height", "depth"]),
    }[desc.dimension]
    defaults = {"array_size": 1, "mip_levels": 1, "sample_count": 1, "alignment": 0}
    words = [_source(getattr(desc, name)) for name in arguments] + [
        f"{name}={_source(getattr(desc, name))}"
        for name in (*defaults, "layout", "flags")
        if getattr(desc, name) != defaults.get(name)
    ]
    return f"ResourceDesc.{method}({', '.join(words)})"


def heap(heap: Heap) -> str:
    """A heap's name, type and size."""
    return f"<Heap {_name(heap)}: {heap.heap_type.name}, {heap.size} bytes>"


def resource(resource: Resource) -> str:
    """A resource's name, kind and shape."""
    desc = resource.desc
    is_buffer = desc.dimension == Dimension.BUFFER
    shape = f"buffer, {desc.width} bytes" if is_buffer else texture_shape(desc)
    return f"<Resource {_name(resource)}: {resource.kind.name.lower()} {shape}>"


def texture_shape(desc: ResourceDesc) -> str:
    """A texture's format and size, and whatever it has several of."""
    sides = (desc.width, desc.height, desc.depth)[: desc.dimension - Dimension.BUFFER]
    counts = {"layers": desc.array_size, "mips": desc.mip_levels, "samples": desc.sample_count}
    several = "".join(f", {count} {name}" for name, count in counts.items() if count > 1)
    return f"{desc.format.name} {'x'.join(map(str, sides))}{several}"


def dump(device: Device) -> str:
    """The device's heaps, resources and tile mappings."""
    heap_fields = ("id", "label", "size", "heap_type", "cpu_page_property", "flags", "alignment")
    state = {
        "statistics": device.statistics()._asdict(),
        "heaps": [_fields(heap, *heap_fields) for heap in device.heaps()],
        "resources": [_resource_state(resource) for resource in device.resources()],
    }
    return json.dumps(state, indent=2)


def _resource_state(resource: Resource) -> dict[str, Any]:
    state = _fields(resource, "id", "label", "kind", "gpu_address", "map_count")
    sizes = ("width", "height", "depth_or_array_size", "mip_levels", "sample_count", "alignment")
    state["desc"] = _fields(resource.desc, "dimension", "format", *sizes, "layout", "flags")
    if resource.kind == ResourceKind.RESERVED:
        keys = ("first_tile", "count", "heap", "first_heap_tile")
        state["mappings"] = [dict(zip(keys, run, strict=True)) for run in resource.mapped_runs()]
    else:
        heap, offset = resource.placement()
        state |= {"heap": heap.id, "heap_offset": offset}
    return state


def _fields(owner: object, *names: str) -> dict[str, Any]:
    values = {name: getattr(owner, name) for name in names}
    return {
        name: value.name if isinstance(value, Enum) else value for name, value in values.items()
    }


def _name(owner: Heap | Resource) -> str:
    return str(owner.id) if owner.label is None else f"{owner.id} {owner.label!r}"


def _source(value: object) -> str:
    if not isinstance(value, Enum):
        return repr(value)
    return " | ".join(f"{type(value).__name__}.{name}" for name in value.name.split("|"))
