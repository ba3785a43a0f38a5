"""Direct3D 12's enums and flags, with its numbers."""

from enum import IntEnum, IntFlag

from tilemem._format import Format as Format


class Dimension(IntEnum):
    """`D3D12_RESOURCE_DIMENSION`."""

    BUFFER = 1
    TEXTURE1D = 2
    TEXTURE2D = 3
    TEXTURE3D = 4


class TextureLayout(IntEnum):
    """`D3D12_TEXTURE_LAYOUT`."""

    UNKNOWN = 0
    ROW_MAJOR = 1
    UNDEFINED_SWIZZLE_64KB = 2
    STANDARD_SWIZZLE_64KB = 3


class ResourceKind(IntEnum):
    """Where a resource's memory comes from."""

    COMMITTED = 0
    PLACED = 1
    RESERVED = 2


class ResourceFlags(IntFlag):
    """`D3D12_RESOURCE_FLAGS`."""

    NONE = 0
    ALLOW_RENDER_TARGET = 0x1
    ALLOW_DEPTH_STENCIL = 0x2
    ALLOW_UNORDERED_ACCESS = 0x4
    DENY_SHADER_RESOURCE = 0x8
    ALLOW_CROSS_ADAPTER = 0x10
    ALLOW_SIMULTANEOUS_ACCESS = 0x20
    VIDEO_DECODE_REFERENCE_ONLY = 0x40
    VIDEO_ENCODE_REFERENCE_ONLY = 0x80
    RAYTRACING_ACCELERATION_STRUCTURE = 0x100
    USE_TIGHT_ALIGNMENT = 0x400


class HeapType(IntEnum):
    """`D3D12_HEAP_TYPE`."""

    DEFAULT = 1
    UPLOAD = 2
    READBACK = 3
    CUSTOM = 4
    GPU_UPLOAD = 5


class CpuPageProperty(IntEnum):
    """`D3D12_CPU_PAGE_PROPERTY`, which a custom heap needs."""

    UNKNOWN = 0
    NOT_AVAILABLE = 1
    WRITE_COMBINE = 2
    WRITE_BACK = 3


class MemoryPool(IntEnum):
    """`D3D12_MEMORY_POOL`, which a custom heap needs."""

    UNKNOWN = 0
    L0 = 1
    L1 = 2


class HeapFlags(IntFlag):
    """`D3D12_HEAP_FLAGS`."""

    NONE = 0
    SHARED = 0x1
    DENY_BUFFERS = 0x4
    ALLOW_DISPLAY = 0x8
    SHARED_CROSS_ADAPTER = 0x20
    DENY_RT_DS_TEXTURES = 0x40
    DENY_NON_RT_DS_TEXTURES = 0x80
    HARDWARE_PROTECTED = 0x100
    ALLOW_WRITE_WATCH = 0x200
    ALLOW_SHADER_ATOMICS = 0x400
    CREATE_NOT_RESIDENT = 0x800
    CREATE_NOT_ZEROED = 0x1000
    TOOLS_USE_MANUAL_WRITE_TRACKING = 0x2000
    ALLOW_ALL_BUFFERS_AND_TEXTURES = 0
    ALLOW_ONLY_BUFFERS = 0xC0
    ALLOW_ONLY_NON_RT_DS_TEXTURES = 0x44
    ALLOW_ONLY_RT_DS_TEXTURES = 0x84


class TileCopyFlags(IntFlag):
    """`D3D12_TILE_COPY_FLAGS`. With no direction, the copy is from tiles to the buffer."""

    NONE = 0
    NO_HAZARD = 1
    LINEAR_BUFFER_TO_SWIZZLED_TILED_RESOURCE = 2
    SWIZZLED_TILED_RESOURCE_TO_LINEAR_BUFFER = 4


class TileMappingFlags(IntFlag):
    """`D3D12_TILE_MAPPING_FLAGS`."""

    NONE = 0
    NO_HAZARD = 1
