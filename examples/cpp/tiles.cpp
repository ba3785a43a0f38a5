// An ordinary Direct3D 12 program: it uploads through d3dx12.h, feeds a reserved texture from a
// persistent mapping behind a fence, and moves a tile. It fails if a byte is wrong, or if the debug
// layer has anything to say. `make test-d3d12` builds and runs it.

#include <wsl/winadapter.h>
#include <wsl/wrladapter.h>

#include <directx/d3d12.h>
#include <directx/d3dx12.h>
#include <dxguids/dxguids.h>

#include <sys/eventfd.h>

#include <cstdio>
#include <cstdlib>
#include <cstring>
#include <numeric>
#include <vector>

using Microsoft::WRL::ComPtr;

#define EXPECT(holds) \
    ((holds) ? void() : (fprintf(stderr, "line %d: %s\n", __LINE__, #holds), exit(1)))
#define CHECK(call) EXPECT((call) == S_OK)

constexpr UINT TILE = D3D12_TILED_RESOURCE_TILE_SIZE_IN_BYTES;
constexpr auto DIRECT = D3D12_COMMAND_LIST_TYPE_DIRECT;
constexpr auto COMMON = D3D12_RESOURCE_STATE_COMMON;

struct Gpu {
    ComPtr<ID3D12Device> device;
    ComPtr<ID3D12CommandQueue> queue;
    ComPtr<ID3D12CommandAllocator> allocator;
    ComPtr<ID3D12GraphicsCommandList> list;
    ComPtr<ID3D12Fence> fence;
    UINT64 submitted = 0;
    int event = eventfd(0, 0);

    Gpu() {
        CHECK(D3D12CreateDevice(nullptr, D3D_FEATURE_LEVEL_12_0, IID_PPV_ARGS(&device)));
        D3D12_COMMAND_QUEUE_DESC desc = {};
        CHECK(device->CreateCommandQueue(&desc, IID_PPV_ARGS(&queue)));
        CHECK(device->CreateCommandAllocator(DIRECT, IID_PPV_ARGS(&allocator)));
        CHECK(device->CreateCommandList(0, DIRECT, allocator.Get(), nullptr, IID_PPV_ARGS(&list)));
        CHECK(device->CreateFence(0, D3D12_FENCE_FLAG_NONE, IID_PPV_ARGS(&fence)));
    }

    ComPtr<ID3D12Resource> create(D3D12_HEAP_TYPE type, const D3D12_RESOURCE_DESC &desc) {
        CD3DX12_HEAP_PROPERTIES heap(type);
        ComPtr<ID3D12Resource> resource;
        CHECK(device->CreateCommittedResource(&heap, D3D12_HEAP_FLAG_NONE, &desc, COMMON, nullptr,
                                              IID_PPV_ARGS(&resource)));
        return resource;
    }

    ComPtr<ID3D12Resource> buffer(D3D12_HEAP_TYPE type, UINT64 size) {
        return create(type, CD3DX12_RESOURCE_DESC::Buffer(size));
    }

    // Runs the list, waits for it, and opens it again.
    void finish() {
        CHECK(list->Close());
        queue->ExecuteCommandLists(1, CommandListCast(list.GetAddressOf()));
        CHECK(queue->Signal(fence.Get(), ++submitted));
        CHECK(fence->SetEventOnCompletion(submitted, HANDLE(intptr_t(event))));
        eventfd_t count;
        EXPECT(eventfd_read(event, &count) == 0);
        CHECK(allocator->Reset());
        CHECK(list->Reset(allocator.Get(), nullptr));
    }
};

template <typename T> T *map(ID3D12Resource *resource) {
    void *pointer;
    CHECK(resource->Map(0, nullptr, &pointer));
    return static_cast<T *>(pointer);
}

void upload_a_texture(Gpu &gpu) {
    constexpr UINT WIDTH = 300, HEIGHT = 200;
    std::vector<UINT> texels(WIDTH * HEIGHT);
    std::iota(texels.begin(), texels.end(), 0);

    auto desc = CD3DX12_RESOURCE_DESC::Tex2D(DXGI_FORMAT_R32_UINT, WIDTH, HEIGHT, 1, 1);
    auto texture = gpu.create(D3D12_HEAP_TYPE_DEFAULT, desc);
    CHECK(texture->SetName(L"gradient"));
    UINT64 size = GetRequiredIntermediateSize(texture.Get(), 0, 1);
    auto upload = gpu.buffer(D3D12_HEAP_TYPE_UPLOAD, size);
    auto readback = gpu.buffer(D3D12_HEAP_TYPE_READBACK, size);
    D3D12_SUBRESOURCE_DATA data = {texels.data(), WIDTH * 4, WIDTH * HEIGHT * 4};
    EXPECT(UpdateSubresources<1>(gpu.list.Get(), texture.Get(), upload.Get(), 0, 0, 1, &data) == size);

    auto barrier = CD3DX12_RESOURCE_BARRIER::Transition(
        texture.Get(), D3D12_RESOURCE_STATE_COPY_DEST, D3D12_RESOURCE_STATE_COPY_SOURCE);
    gpu.list->ResourceBarrier(1, &barrier);
    D3D12_PLACED_SUBRESOURCE_FOOTPRINT rows;
    gpu.device->GetCopyableFootprints(&desc, 0, 1, 0, &rows, nullptr, nullptr, nullptr);
    CD3DX12_TEXTURE_COPY_LOCATION to(readback.Get(), rows), from(texture.Get(), 0);
    gpu.list->CopyTextureRegion(&to, 0, 0, 0, &from, nullptr);
    gpu.finish();

    auto *bytes = map<char>(readback.Get());
    for (UINT y = 0; y < HEIGHT; y++)
        EXPECT(memcmp(bytes + y * rows.Footprint.RowPitch, &texels[y * WIDTH], WIDTH * 4) == 0);
}

void move_tiles(Gpu &gpu) {
    // One GiB of texels, with two tiles of memory behind it.
    auto desc = CD3DX12_RESOURCE_DESC::Tex2D(DXGI_FORMAT_R32_UINT, 16384, 16384, 1, 1);
    desc.Layout = D3D12_TEXTURE_LAYOUT_64KB_UNDEFINED_SWIZZLE;
    ComPtr<ID3D12Resource> texture;
    CHECK(gpu.device->CreateReservedResource(&desc, COMMON, nullptr, IID_PPV_ARGS(&texture)));
    CD3DX12_HEAP_DESC heap_desc(2 * TILE, D3D12_HEAP_TYPE_DEFAULT);
    ComPtr<ID3D12Heap> heap;
    CHECK(gpu.device->CreateHeap(&heap_desc, IID_PPV_ARGS(&heap)));

    // The upload buffer stays mapped. The fence in `finish` says when it can be filled again.
    auto upload = gpu.buffer(D3D12_HEAP_TYPE_UPLOAD, TILE);
    auto *staging = map<UINT>(upload.Get());
    CD3DX12_TILE_REGION_SIZE one(1, FALSE, 0, 0, 0), two(2, FALSE, 0, 0, 0);
    for (UINT tile = 0; tile < 2; tile++) {
        CD3DX12_TILED_RESOURCE_COORDINATE at(tile, 0, 0, 0);
        gpu.queue->UpdateTileMappings(texture.Get(), 1, &at, &one, heap.Get(), 1, nullptr, &tile,
                                      nullptr, D3D12_TILE_MAPPING_FLAG_NONE);
        std::iota(staging, staging + TILE / 4, tile * TILE);
        gpu.list->CopyTiles(texture.Get(), &at, &one, upload.Get(), 0,
                            D3D12_TILE_COPY_FLAG_LINEAR_BUFFER_TO_SWIZZLED_TILED_RESOURCE);
        gpu.finish();
    }

    // The second tile moves far away with no copy of its texels, beside a tile that is unmapped.
    CD3DX12_TILED_RESOURCE_COORDINATE near(1, 0, 0, 0), far(100, 77, 0, 0);
    gpu.queue->CopyTileMappings(texture.Get(), &far, texture.Get(), &near, &one,
                                D3D12_TILE_MAPPING_FLAG_NONE);
    auto readback = gpu.buffer(D3D12_HEAP_TYPE_READBACK, 2 * TILE);
    gpu.list->CopyTiles(texture.Get(), &far, &two, readback.Get(), 0,
                        D3D12_TILE_COPY_FLAG_SWIZZLED_TILED_RESOURCE_TO_LINEAR_BUFFER);
    gpu.finish();
    auto *texels = map<UINT>(readback.Get());
    for (UINT at = 0; at < TILE / 4; at++)
        EXPECT(texels[at] == TILE + at && texels[TILE / 4 + at] == 0);
}

int main() {
    ComPtr<ID3D12Debug> debug;
    CHECK(D3D12GetDebugInterface(IID_PPV_ARGS(&debug)));
    debug->EnableDebugLayer();

    Gpu gpu;
    CD3DX12FeatureSupport features;
    CHECK(features.Init(gpu.device.Get()));
    upload_a_texture(gpu);
    move_tiles(gpu);

    ComPtr<ID3D12InfoQueue> messages;
    CHECK(gpu.device.As(&messages));
    EXPECT(messages->GetNumStoredMessages() == 0);
    printf("every byte is right, on tiled resources tier %d\n", features.TiledResourcesTier());
}
