"""The upload loop of a renderer: a persistent mapping, two slots in it, and a fence."""

import numpy as np

import tilemem as tm

SLOTS, FRAMES = 2, 6

device = tm.Device()
desc = tm.ResourceDesc.texture_2d(tm.Format.R8_UINT, 256, 256, array_size=FRAMES)
texture = device.create_committed_resource(desc)
slot_bytes, (footprint,) = desc.copyable_footprints(count=1)
ring_desc = tm.ResourceDesc.buffer(SLOTS * slot_bytes)
ring = device.create_committed_resource(ring_desc, tm.HeapType.UPLOAD, label="ring")
slots = np.asarray(ring.map()).reshape(SLOTS, footprint.num_rows, footprint.row_pitch)
frames_done = device.create_fence()

for frame in range(FRAMES):
    # Leave this wait out, and `Device(debug=True)` reports the write below.
    frames_done.wait(max(frame + 1 - SLOTS, 0))
    slot = frame % SLOTS
    slots[slot] = frame + 1

    commands = device.create_command_list()
    source = (ring, footprint._replace(offset=slot * slot_bytes))
    commands.copy_texture_region((texture, frame), source)
    device.queue.execute(commands)
    device.queue.signal(frames_done, frame + 1)

for frame in range(FRAMES):
    assert (texture.read_array(layer=frame) == frame + 1).all()
print(f"{FRAMES} frames went through {SLOTS} slots")
