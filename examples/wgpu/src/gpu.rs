//! The wgpu side: the atlas, the tables that the shader reads, and frames that run ahead of the CPU.

use std::error::Error;

use tilemem::streaming::NOT_SAMPLED;
use wgpu::{BindingResource, BufferUsages, TextureFormat, TextureUsages};

use crate::terrain::{TILE_SIDE, TILES_ACROSS};

const CELLS_ACROSS: u32 = 8;
pub const POOL_TILES: u32 = CELLS_ACROSS * CELLS_ACROSS;
/// In the page table, a tile that has no cell of the atlas.
pub const UNMAPPED: u32 = u32::MAX;

const SCREEN_SIDE: u32 = 192;
const PIXEL_BYTES: u32 = 16;
const SCREEN_BYTES: u64 = (SCREEN_SIDE * SCREEN_SIDE * PIXEL_BYTES) as u64;

/// What the shader sampled for one pixel.
#[derive(Debug)]
pub struct Pixel {
    pub x: u32,
    pub y: u32,
    /// The number of mips if none was resident.
    pub mip: u32,
    pub wanted_mip: u32,
    pub colour: u32,
}

/// A frame that may still be running.
pub struct Frame {
    submission: Option<wgpu::SubmissionIndex>,
    /// Its pixels, and then its feedback.
    readback: wgpu::Buffer,
}

pub struct Gpu {
    pub name: String,
    device: wgpu::Device,
    queue: wgpu::Queue,
    pipeline: wgpu::RenderPipeline,
    bindings: wgpu::BindGroup,
    atlas: wgpu::Texture,
    residency_map: wgpu::Texture,
    screen: wgpu::Texture,
    page_table: wgpu::Buffer,
    feedback: wgpu::Buffer,
    progress: wgpu::Buffer,
}

impl Gpu {
    pub fn new(tiles: usize) -> Result<Self, Box<dyn Error>> {
        let instance = wgpu::Instance::default();
        let adapter = pollster::block_on(instance.request_adapter(&Default::default()))?;
        let (device, queue) = pollster::block_on(adapter.request_device(&Default::default()))?;

        let sampled = TextureUsages::TEXTURE_BINDING | TextureUsages::COPY_DST;
        let atlas = texture(&device, CELLS_ACROSS * TILE_SIDE, TextureFormat::Rgba8Unorm, sampled);
        let residency_map = texture(&device, TILES_ACROSS, TextureFormat::R8Uint, sampled);
        let drawn = TextureUsages::RENDER_ATTACHMENT | TextureUsages::COPY_SRC;
        let screen = texture(&device, SCREEN_SIDE, TextureFormat::Rgba32Uint, drawn);
        let storage = BufferUsages::STORAGE | BufferUsages::COPY_SRC;
        let page_table = buffer(&device, 4 * tiles as u64, storage);
        let feedback = buffer(&device, 4 * u64::from(TILES_ACROSS * TILES_ACROSS), storage);
        let progress = buffer(&device, 4, BufferUsages::UNIFORM);

        let pipeline = pipeline(&device, screen.format());
        let views = [&atlas, &residency_map].map(|it| it.create_view(&Default::default()));
        let buffers = [&page_table, &feedback, &progress].map(wgpu::Buffer::as_entire_binding);
        let resources = views.iter().map(BindingResource::TextureView).chain(buffers);
        let entry = |(binding, resource)| wgpu::BindGroupEntry { binding, resource };
        let bindings = device.create_bind_group(&wgpu::BindGroupDescriptor {
            label: None,
            layout: &pipeline.get_bind_group_layout(0),
            entries: &Vec::from_iter((0..).zip(resources).map(entry)),
        });
        Ok(Self {
            name: adapter.get_info().name,
            device,
            queue,
            pipeline,
            bindings,
            atlas,
            residency_map,
            screen,
            page_table,
            feedback,
            progress,
        })
    }

    /// Fills a cell of the atlas, for all frames that are submitted after this.
    pub fn upload(&self, pool_tile: u32, texels: &[u8]) {
        let [x, y] = [pool_tile % CELLS_ACROSS, pool_tile / CELLS_ACROSS].map(|at| at * TILE_SIDE);
        let origin = wgpu::Origin3d { x, y, z: 0 };
        let cell = wgpu::TexelCopyTextureInfo { origin, ..self.atlas.as_image_copy() };
        self.queue.write_texture(cell, texels, rows(4 * TILE_SIDE), square(TILE_SIDE));
    }

    /// Submits a frame, and does not wait for it.
    pub fn render(&self, progress: f32, page_table: &[u32], residency_map: &[u8]) -> Frame {
        let (queue, map) = (&self.queue, &self.residency_map);
        let page_table = Vec::from_iter(page_table.iter().flat_map(|cell| cell.to_le_bytes()));
        queue.write_buffer(&self.page_table, 0, &page_table);
        queue.write_buffer(&self.progress, 0, &progress.to_le_bytes());
        queue.write_texture(map.as_image_copy(), residency_map, rows(TILES_ACROSS), map.size());

        let mut commands = self.device.create_command_encoder(&Default::default());
        commands.clear_buffer(&self.feedback, 0, None);
        let mut pass = commands.begin_render_pass(&wgpu::RenderPassDescriptor {
            color_attachments: &[Some(wgpu::RenderPassColorAttachment {
                view: &self.screen.create_view(&Default::default()),
                depth_slice: None,
                resolve_target: None,
                ops: wgpu::Operations::default(),
            })],
            ..Default::default()
        });
        pass.set_pipeline(&self.pipeline);
        pass.set_bind_group(0, &self.bindings, &[]);
        pass.draw(0..3, 0..1);
        drop(pass);

        let size = SCREEN_BYTES + self.feedback.size();
        let readback = buffer(&self.device, size, BufferUsages::MAP_READ);
        let layout = rows(SCREEN_SIDE * PIXEL_BYTES);
        let pixels = wgpu::TexelCopyBufferInfo { buffer: &readback, layout };
        commands.copy_texture_to_buffer(self.screen.as_image_copy(), pixels, self.screen.size());
        commands.copy_buffer_to_buffer(&self.feedback, 0, &readback, SCREEN_BYTES, None);
        // If this fails, so does `get_mapped_range`.
        commands.map_buffer_on_submit(&readback, wgpu::MapMode::Read, .., drop);
        Frame { submission: queue.submit([commands.finish()]), readback }
    }

    /// Waits for a frame, and returns its pixels and its min-mip feedback map.
    pub fn finish(&self, frame: Frame) -> Result<(Vec<Pixel>, Vec<u8>), Box<dyn Error>> {
        let submission_index = frame.submission;
        self.device.poll(wgpu::PollType::Wait { submission_index, timeout: None })?;
        let bytes = frame.readback.get_mapped_range(..)?;
        let words = Vec::from_iter(bytes.as_chunks().0.iter().map(|&it| u32::from_le_bytes(it)));
        let (pixels, feedback) = words.split_at(SCREEN_BYTES as usize / 4);
        let pixel = |&[place, mip, wanted_mip, colour]: &[u32; 4]| Pixel {
            x: place & 0xFFFF,
            y: place >> 16,
            mip,
            wanted_mip,
            colour,
        };
        let min_mips = feedback.iter().map(|&entry| NOT_SAMPLED - entry as u8);
        Ok((pixels.as_chunks().0.iter().map(pixel).collect(), min_mips.collect()))
    }
}

fn pipeline(device: &wgpu::Device, target: TextureFormat) -> wgpu::RenderPipeline {
    let module = &device.create_shader_module(wgpu::include_wgsl!("shader.wgsl"));
    device.create_render_pipeline(&wgpu::RenderPipelineDescriptor {
        label: None,
        layout: None,
        vertex: wgpu::VertexState {
            module,
            entry_point: None,
            compilation_options: Default::default(),
            buffers: &[],
        },
        fragment: Some(wgpu::FragmentState {
            module,
            entry_point: None,
            compilation_options: Default::default(),
            targets: &[Some(target.into())],
        }),
        primitive: Default::default(),
        depth_stencil: None,
        multisample: Default::default(),
        multiview_mask: None,
        cache: None,
    })
}

fn texture(
    device: &wgpu::Device,
    side: u32,
    format: TextureFormat,
    usage: TextureUsages,
) -> wgpu::Texture {
    device.create_texture(&wgpu::TextureDescriptor {
        label: None,
        size: square(side),
        mip_level_count: 1,
        sample_count: 1,
        dimension: wgpu::TextureDimension::D2,
        format,
        usage,
        view_formats: &[],
        texture_binding_view_dimension: None,
    })
}

fn buffer(device: &wgpu::Device, size: u64, usage: BufferUsages) -> wgpu::Buffer {
    let (label, usage) = (None, usage | BufferUsages::COPY_DST);
    device.create_buffer(&wgpu::BufferDescriptor { label, size, usage, mapped_at_creation: false })
}

fn square(side: u32) -> wgpu::Extent3d {
    wgpu::Extent3d { width: side, height: side, depth_or_array_layers: 1 }
}

fn rows(bytes: u32) -> wgpu::TexelCopyBufferLayout {
    wgpu::TexelCopyBufferLayout { offset: 0, bytes_per_row: Some(bytes), rows_per_image: None }
}
