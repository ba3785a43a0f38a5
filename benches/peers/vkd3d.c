/* Map and Unmap of an upload buffer in Wine's vkd3d, from Debian's libvkd3d-dev, on lavapipe. */
#define COBJMACROS
#define INITGUID
#include <vkd3d_utils.h>

ID3D12Resource *create_buffer(void) {
    D3D12_HEAP_PROPERTIES heap = {D3D12_HEAP_TYPE_UPLOAD};
    D3D12_RESOURCE_DESC desc = {D3D12_RESOURCE_DIMENSION_BUFFER, 0, 65536, 1, 1, 1,
                                DXGI_FORMAT_UNKNOWN, {1, 0}, D3D12_TEXTURE_LAYOUT_ROW_MAJOR};
    ID3D12Device *device;
    ID3D12Resource *buffer;
    if (FAILED(D3D12CreateDevice(NULL, D3D_FEATURE_LEVEL_11_0, &IID_ID3D12Device, (void **)&device)) ||
        FAILED(ID3D12Device_CreateCommittedResource(device, &heap, 0, &desc,
                                                    D3D12_RESOURCE_STATE_GENERIC_READ, NULL,
                                                    &IID_ID3D12Resource, (void **)&buffer)))
        return NULL;
    return buffer;
}

/* Returns the pointer of the last of `count` Maps. */
void *map(ID3D12Resource *buffer, int count, int unmap) {
    D3D12_RANGE nothing = {0, 0};
    void *pointer = NULL;
    while (count--) {
        ID3D12Resource_Map(buffer, 0, &nothing, &pointer);
        if (unmap)
            ID3D12Resource_Unmap(buffer, 0, NULL);
    }
    return pointer;
}
