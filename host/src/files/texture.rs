//! A texture whose texels are in a file or in memory.

use std::ops::Deref;
use std::path::Path;
use std::sync::Arc;

use tilemem::streaming::{Part, Source, TextureId};
use tilemem::{Error, Pitch, Quantity, Resource, Rule, TILE_SIZE, TexelBox, TileCoordinate};

use super::area::{Area, pitches};
use super::input::Input;
use super::row_major::Storage;
use super::texels::{Function, Texels};
use super::{FileError, Problem, Result, Shape, baked, dds, image, ktx2};

/// What a [`Texture`] was read from.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Container {
    /// A DDS file.
    Dds,
    /// A KTX2 file.
    Ktx2,
    /// A file that [`Texture::bake`] wrote.
    Baked,
    /// A PNG, JPEG, TGA, BMP, TIFF, WebP, HDR or EXR file.
    Image,
    /// The caller's bytes, or texels that were worked out from another texture's.
    Memory,
    /// The caller's function.
    Function,
}

/// A texture on the host, which any number of threads can read. A clone shares its texels.
#[derive(Clone)]
pub struct Texture {
    pub(super) shape: Shape,
    pub(super) container: Container,
    pub(super) texels: Arc<Texels>,
    /// The file that the texels come from, which errors name and saving never replaces.
    pub(super) origin: Option<(Arc<Path>, Arc<same_file::Handle>)>,
}

impl Texture {
    /// Opens a texture file or an image, which is known by its first bytes and not by its name.
    ///
    /// An image is decoded into memory. The other files are read as texels are asked for.
    pub fn open(path: &Path) -> Result<Self, FileError> {
        Self::open_header(path)?.with_image_decoded()
    }

    /// As [`open`](Self::open), but even an image is not read beyond its header until it has to be.
    pub fn open_header(path: &Path) -> Result<Self, FileError> {
        let open = || {
            let input = Input::open(path)?;
            let origin = input.file().map(|file| (path.into(), file.clone()));
            Ok(Self { origin, ..Self::parse(input)? })
        };
        open().map_err(|problem: Problem| problem.at(path))
    }

    /// As [`open`](Self::open), for a file's contents.
    pub fn from_file_contents(
        contents: impl Deref<Target = [u8]> + Send + Sync + 'static,
    ) -> Result<Self, FileError> {
        Self::parse(Input::of_memory(contents))?.with_image_decoded()
    }

    fn parse(input: Input) -> Result<Self> {
        let start = input.part(0, input.len.min(image::SIGNATURE_BYTES))?;
        let (container, (shape, texels)) = match &start[..] {
            start if start.starts_with(dds::MAGIC) => (Container::Dds, dds::open(input)?),
            start if start.starts_with(baked::MAGIC) => (Container::Baked, baked::open(input)?),
            start if start.starts_with(b"\xABKTX ") => (Container::Ktx2, ktx2::open(input)?),
            start => (Container::Image, image::open(input, start)?),
        };
        Ok(Self { shape, container, texels: Arc::new(texels), origin: None })
    }

    fn with_image_decoded(self) -> Result<Self, FileError> {
        if self.container == Container::Image { self.verify().map(|()| self) } else { Ok(self) }
    }

    /// A texture of tightly packed data: layer by layer, each with all its mips or planes.
    ///
    /// Uncompressed texels that DXGI lacks, such as 24-bit RGB, are widened to a format that it has.
    pub fn from_bytes(
        shape: Shape,
        bytes: impl Deref<Target = [u8]> + Send + Sync + 'static,
    ) -> Result<Self, FileError> {
        let (format, repack) = shape.format().widened();
        let shape = shape.changed(format, shape.desc().mip_levels)?;
        let (placements, len) = Storage::tight(0, repack).by_layer(&shape);
        check_size(&bytes, len)?;
        let texels = Arc::new(Texels::RowMajor(Input::of_memory(bytes), placements));
        Ok(Self { shape, container: Container::Memory, texels, origin: None })
    }

    /// A texture whose texels `fill` gives whenever they are read, so it need never be in memory.
    ///
    /// `fill` gets a subresource and a tile's `[x, y, z]`, and fills its buffer with that tile as
    /// CopyTiles takes it. For a subresource without tiles it gets `None`, and gives all of it,
    /// tightly packed.
    pub fn from_fn(
        shape: Shape,
        fill: impl Fn(
            u32,
            Option<[u32; 3]>,
            &mut [u8],
        ) -> Result<(), Box<dyn std::error::Error + Send + Sync>>
        + Send
        + Sync
        + 'static,
    ) -> Self {
        let texels = Arc::new(Texels::Function(Function::new(Box::new(fill))));
        Self { shape, container: Container::Function, texels, origin: None }
    }

    /// Its format, size, mips and layers.
    pub const fn shape(&self) -> &Shape {
        &self.shape
    }

    /// What it was read from.
    pub const fn container(&self) -> Container {
        self.container
    }

    /// Fills `out` with a tightly packed box; `None` is the whole subresource.
    pub fn read(
        &self,
        subresource: u32,
        area: Option<TexelBox>,
        out: &mut [u8],
    ) -> Result<(), FileError> {
        let area = Area::checked(&self.shape, subresource, area)?;
        check_size(out, area.bytes() as u64)?;
        self.read_area(&area, out, area.tight())
    }

    /// The bytes that [`read`](Self::read) gives.
    pub fn measure(&self, subresource: u32, area: Option<TexelBox>) -> tilemem::Result<usize> {
        Ok(Area::checked(&self.shape, subresource, area)?.bytes())
    }

    /// Fills `out` with the tiles from `first` on in its row, as CopyTiles takes them. What lies
    /// beyond the texture's edge is zero.
    pub fn read_tiles(&self, first: TileCoordinate, out: &mut [u8]) -> Result<(), FileError> {
        let count = (out.len() as u64).div_ceil(TILE_SIZE).max(1) as u32;
        check_size(out, u64::from(count) * TILE_SIZE)?;
        let area = self.area_of_tiles(first, count)?;
        self.texels.read_tiles(&self.shape, &area, out).map_err(|problem| self.blame(problem))
    }

    fn area_of_tiles(&self, first: TileCoordinate, count: u32) -> Result<Area> {
        self.shape.resource_desc()?;
        let subresource = self.shape.subresource(first.subresource)?;
        self.shape.layout().tile_number(first)?;
        let grid = subresource.grid.ok_or(Error::from(Rule::CopyTilesOnPackedMips))?;
        if count > grid[0] - first.x {
            let (value, limit) = (count.into(), (grid[0] - first.x).into());
            return Err(Error::TooLarge { what: Quantity::RegionWidth, value, limit }.into());
        }
        let tile = self.shape.tile_size();
        let start = [first.x * tile[0], first.y * tile[1], first.z * tile[2]];
        let whole = Area::whole(first.subresource, &subresource);
        Ok(whole.clipped(start, [count * tile[0], tile[1], tile[2]]))
    }

    /// Fills `out` with what a streamer asks for.
    pub fn read_part(&self, part: &Part, out: &mut [u8]) -> Result<(), FileError> {
        let (subresource, rows, pitch) = match part {
            Part::Tiles { first, .. } => return self.read_tiles(*first, out),
            Part::Rows { subresource, rows, pitch } => (*subresource, rows, *pitch),
        };
        let whole = Area::checked(&self.shape, subresource, None)?;
        let [row_bytes, height, depth] = whole.size;
        if rows.end > height * depth || pitch < row_bytes {
            return Err(Problem::OtherShape.into());
        }
        check_size(out, rows.len() as u64 * u64::from(pitch))?;
        let all_rows =
            Area { corner: [0, rows.start, 0], size: [row_bytes, rows.len() as u32, 1], ..whole };
        all_rows.cells([row_bytes, height, 1]).try_for_each(|([_, z, _], band)| {
            let out = &mut out[(band.corner[1] - rows.start) as usize * pitch as usize..];
            let area = Area { corner: [0, band.corner[1] % height, z], ..band };
            self.read_area(&area, out, pitches([pitch, height, 1]))
        })
    }

    /// The texels from a part's first element on, with their pitches, if they lie row after row in
    /// memory. Copying from there saves the copy that [`read_part`](Self::read_part) makes.
    pub fn in_memory(&self, part: &Part) -> Option<(&[u8], Pitch)> {
        let area = match part {
            Part::Tiles { first, .. } => self.area_of_tiles(*first, 1).ok()?,
            Part::Rows { subresource, rows, .. } => {
                let whole = Area::checked(&self.shape, *subresource, None).ok()?;
                Area { corner: [0, rows.start, 0], ..whole }
            }
        };
        // Unpacking a level is left to `read_part`, which a streamer may call on another thread.
        let is_ready = !matches!(*self.texels, Texels::Supercompressed(_));
        let (input, placement) = is_ready.then(|| self.texels.rows(area.subresource))?.ok()??;
        let [row, slice] = placement.pitch.map(|pitch| Some(pitch as u64));
        Some((placement.borrow(input, &area)?, Pitch { row, slice }))
    }

    /// How many tiles of a row are best read in one call.
    pub fn longest_run(&self) -> u32 {
        match *self.texels {
            Texels::Function(_) => 1,
            // A short run is still in the cache when it is copied on.
            Texels::Baked(_) => 2,
            // Each row of texels takes a system call, so rows should be long.
            _ => 32,
        }
    }

    /// Whether another texture, such as a clone, has the same texels.
    pub fn is_shared(&self) -> bool {
        Arc::strong_count(&self.texels) > 1
    }

    /// Checks all that reading would: a baked file's checksums, that compressed data unpacks, and
    /// that the file has not shrunk.
    pub fn verify(&self) -> Result<(), FileError> {
        self.texels.verify(&self.shape).map_err(|problem| self.blame(problem))
    }

    /// Checks that a resource has the texture's size, mips, layers and family of formats.
    pub fn check_fits(&self, resource: &Resource) -> Result<(), FileError> {
        let key = |desc: &tilemem::ResourceDesc| {
            let size = (desc.width, desc.height, desc.depth(), desc.array_size());
            (desc.format.family(), size, desc.is_volume(), desc.mip_levels, desc.sample_count)
        };
        let desc = self.shape.resource_desc().map_err(|problem| self.blame(problem))?;
        if key(desc) == key(resource.desc()) {
            Ok(())
        } else {
            Err(self.blame(Problem::OtherShape))
        }
    }

    /// Writes every subresource to a resource, a band at a time. A damaged file changes nothing.
    pub fn upload(&self, resource: &Resource) -> Result<(), FileError> {
        self.check_fits(resource)?;
        self.verify()?;
        let mut buffer = Vec::new();
        Area::bands(&self.shape).try_for_each(|band| {
            buffer.resize(band.bytes(), 0);
            self.read_band(&band, &mut buffer)?;
            let texels = band.texels(&resource.layout().subresource(band.subresource)?);
            Ok(resource.write(band.subresource, Some(texels), &buffer, Pitch::TIGHT)?)
        })
    }

    pub(super) fn read_band(&self, area: &Area, out: &mut [u8]) -> Result<(), FileError> {
        self.read_area(area, out, area.tight())
    }

    /// Reads a box to the start of an image with these pitches.
    fn read_area(&self, area: &Area, out: &mut [u8], pitch: [usize; 2]) -> Result<(), FileError> {
        self.texels.read(&self.shape, area, out, pitch).map_err(|problem| self.blame(problem))
    }

    pub(super) fn blame(&self, problem: Problem) -> FileError {
        FileError { path: self.origin.as_ref().map(|(path, _)| path.to_path_buf()), problem }
    }
}

/// The source of a streamer that has only this texture.
impl Source for &Texture {
    type Error = FileError;

    fn read(&mut self, _: TextureId, part: &Part, out: &mut [u8]) -> Result<(), FileError> {
        self.read_part(part, out)
    }

    fn longest_run(&self, _: TextureId) -> u32 {
        Texture::longest_run(self)
    }

    fn in_memory(&mut self, _: TextureId, part: &Part) -> Option<(&[u8], Pitch)> {
        Texture::in_memory(self, part)
    }
}

impl std::fmt::Debug for Texture {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        write!(f, "Texture({:?}, {}, {:?})", self.container, self.shape.format(), self.shape.desc())
    }
}

fn check_size(bytes: &[u8], expected: u64) -> tilemem::Result {
    let (what, value) = (Quantity::DataSize, bytes.len() as u64);
    if value == expected { Ok(()) } else { Err(Error::Mismatch { what, value, expected }) }
}
