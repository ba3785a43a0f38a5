//! A texture whose texels are in a file or in memory.

use std::ops::Deref;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use tilemem::streaming::{Part, Source, TextureId};
use tilemem::{Error, Pitch, Quantity, Resource, Rule, TILE_SIZE, TexelBox, TileCoordinate};

use super::area::{Area, pitches};
use super::bytes::{Bytes, Input};
use super::output::{Output, Progress};
use super::row_major::{Placement, Spacing};
use super::stencil::StencilOrder;
use super::{FileError, Problem, Result, Shape, baked, dds, ktx2};

/// What a [`Texture`] was read from.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Container {
    /// A DDS file.
    Dds,
    /// A KTX2 file.
    Ktx2,
    /// A file that [`Texture::bake`] wrote.
    Baked,
    /// A file that the caller decoded.
    Image,
    /// The caller's bytes.
    Memory,
}

/// How the texels are arranged in a texture's bytes.
pub(super) enum Arrangement {
    RowMajor(Vec<Placement>),
    Supercompressed(ktx2::Levels),
    Baked(baked::Index),
}

/// A texture on the host, which any number of threads can read. A clone shares its texels.
#[derive(Clone)]
pub struct Texture {
    shape: Shape,
    container: Container,
    path: Option<PathBuf>,
    /// The file that bytes in memory were decoded from.
    origin: Option<Arc<Input>>,
    bytes: Arc<Bytes>,
    arrangement: Arc<Arrangement>,
}

impl Texture {
    /// Opens a DDS, KTX2 or baked file, which is known by its first bytes and not by its name.
    pub fn open(path: &Path) -> Result<Self, FileError> {
        let open = || {
            let input = Input::open(path)?;
            let mut start = vec![0; input.len.min(12) as usize];
            input.read_at(0, &mut start)?;
            let (container, (shape, arrangement)) = match &start[..] {
                start if start.starts_with(dds::MAGIC) => (Container::Dds, dds::open(&input)?),
                start if start.starts_with(baked::MAGIC) => {
                    (Container::Baked, baked::open(&input)?)
                }
                start if start.starts_with(b"\xABKTX ") => (Container::Ktx2, ktx2::open(&input)?),
                _ => return Err(Problem::Foreign),
            };
            let (path, bytes) = (Some(path.to_owned()), Arc::new(Bytes::File(input)));
            let arrangement = Arc::new(arrangement);
            Ok(Self { shape, container, path, origin: None, bytes, arrangement })
        };
        open().map_err(|problem| problem.at(path))
    }

    /// A texture of tightly packed data: layer by layer, each with all its mips or planes.
    pub fn from_bytes(
        shape: Shape,
        bytes: impl Deref<Target = [u8]> + Send + Sync + 'static,
    ) -> Result<Self, FileError> {
        let spacing = Spacing { stencil: StencilOrder::Planes, ..Spacing::tight(0) };
        let (placements, len) = Placement::by_layer(&shape, spacing);
        check_size(&bytes, len)?;
        let (bytes, arrangement) =
            (Arc::new(Bytes::Memory(Box::new(bytes))), Arc::new(Arrangement::RowMajor(placements)));
        Ok(Self {
            shape,
            container: Container::Memory,
            path: None,
            origin: None,
            bytes,
            arrangement,
        })
    }

    /// The same, knowing the file that its bytes were decoded from, so that it never replaces that.
    pub fn decoded_from(self, path: &Path) -> Result<Self, FileError> {
        let origin = Some(Arc::new(Input::open(path).map_err(|problem| problem.at(path))?));
        Ok(Self { container: Container::Image, path: Some(path.to_owned()), origin, ..self })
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

    /// A subresource from its first byte on, with its row and slice pitch, if it lies in memory
    /// just as [`read`](Self::read) would give it.
    pub fn rows_in_memory(&self, subresource: u32) -> Option<(&[u8], [usize; 2])> {
        let (Arrangement::RowMajor(placements), Bytes::Memory(bytes)) =
            (&*self.arrangement, &*self.bytes)
        else {
            return None;
        };
        let placement = placements.get(subresource as usize).filter(|it| it.field.is_none())?;
        Some((&bytes[placement.offset as usize..], placement.pitch))
    }

    /// Fills `out` with the tiles from `first` on in its row, as CopyTiles takes them. What lies
    /// beyond the texture's edge is zero.
    pub fn read_tiles(&self, first: TileCoordinate, out: &mut [u8]) -> Result<(), FileError> {
        let count = (out.len() as u64).div_ceil(TILE_SIZE).max(1) as u32;
        check_size(out, u64::from(count) * TILE_SIZE)?;
        let layout = self.shape.layout();
        let subresource = layout.subresource(first.subresource)?;
        let first_number = layout.tile_number(first)?;
        let grid = subresource.grid.ok_or(Error::from(Rule::CopyTilesOnPackedMips))?;
        if count > grid[0] - first.x {
            let (value, limit) = (count.into(), (grid[0] - first.x).into());
            return Err(Error::TooLarge { what: Quantity::RegionWidth, value, limit }.into());
        }

        let tile = self.shape.tile_size();
        let start = [first.x * tile[0], first.y * tile[1], first.z * tile[2]];
        let area = Area::whole(first.subresource, &subresource)
            .clipped(start, [count * tile[0], tile[1], tile[2]]);
        let read = |out: &mut [u8]| {
            if let Arrangement::Baked(index) = &*self.arrangement {
                let in_subresource = first_number - (subresource.offset / TILE_SIZE) as u32;
                return index.read_chunks(&self.bytes, first.subresource, in_subresource, out);
            }
            let whole_tiles = if area.size[1..] == tile[1..] { area.size[0] / tile[0] } else { 0 };
            out[whole_tiles as usize * TILE_SIZE as usize..].fill(0);
            let (bytes, placement) = self.rows_of(first.subresource)?;
            placement.read_tiles(bytes, &area, tile, out)
        };
        read(out).map_err(|problem| self.blame(problem))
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

    /// Checks that a resource has the texture's size, mips, layers and family of formats.
    pub fn check_fits(&self, resource: &Resource) -> Result<(), FileError> {
        let key = |desc: &tilemem::ResourceDesc| {
            let size = (desc.width, desc.height, desc.depth(), desc.array_size());
            (desc.format.family(), size, desc.is_volume(), desc.mip_levels, desc.sample_count)
        };
        let fits = key(self.shape.desc()) == key(resource.desc());
        if fits { Ok(()) } else { Err(self.blame(Problem::OtherShape)) }
    }

    /// Writes every subresource to a resource, a band at a time.
    pub fn upload(&self, resource: &Resource) -> Result<(), FileError> {
        self.check_fits(resource)?;
        let mut buffer = Vec::new();
        Area::bands(&self.shape).try_for_each(|band| {
            buffer.resize(band.bytes(), 0);
            self.read_area(&band, &mut buffer, band.tight())?;
            let texels = band.texels(&resource.layout().subresource(band.subresource)?);
            Ok(resource.write(band.subresource, Some(texels), &buffer, Pitch::TIGHT)?)
        })
    }

    /// Writes it as a baked file, which appears whole or not at all.
    pub fn bake(&self, path: &Path, progress: Progress) -> Result<(), FileError> {
        baked::write(self, self.output(path)?, progress)
    }

    /// Writes it as a DDS file, which appears whole or not at all.
    pub fn save_dds(&self, path: &Path, progress: Progress) -> Result<(), FileError> {
        let read = |band: &Area, out: &mut [u8]| self.read_area(band, out, band.tight());
        dds::write(&self.shape, &read, self.output(path)?, progress)
    }

    /// Reads a box to the start of an image with these pitches.
    pub(super) fn read_area(
        &self,
        area: &Area,
        out: &mut [u8],
        pitch: [usize; 2],
    ) -> Result<(), FileError> {
        let result = match &*self.arrangement {
            _ if area.bytes() == 0 => Ok(()),
            Arrangement::Baked(index) => index.read(&self.bytes, &self.shape, area, out, pitch),
            _ => self
                .rows_of(area.subresource)
                .and_then(|(bytes, placement)| placement.read(bytes, area, out, pitch)),
        };
        result.map_err(|problem| self.blame(problem))
    }

    fn rows_of(&self, subresource: u32) -> Result<(&Bytes, Placement)> {
        match (&*self.arrangement, &*self.bytes) {
            (Arrangement::RowMajor(placements), bytes) => {
                Ok((bytes, placements[subresource as usize]))
            }
            (Arrangement::Supercompressed(levels), Bytes::File(input)) => {
                levels.rows_of(input, subresource)
            }
            _ => unreachable!(),
        }
    }

    fn output(&self, path: &Path) -> Result<Output, FileError> {
        let input = match &*self.bytes {
            Bytes::File(input) => Some(input),
            Bytes::Memory(_) => self.origin.as_deref(),
        };
        Output::create(path, input)
    }

    fn blame(&self, problem: Problem) -> FileError {
        FileError { path: self.path.clone(), problem }
    }
}

/// The source of a streamer that has only this texture.
impl Source for &Texture {
    type Error = FileError;

    fn read(&mut self, _: TextureId, part: &Part, out: &mut [u8]) -> Result<(), FileError> {
        self.read_part(part, out)
    }
}

impl std::fmt::Debug for Texture {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        write!(f, "Texture({:?}, {:?})", self.container, self.shape.desc())
    }
}

fn check_size(bytes: &[u8], expected: u64) -> tilemem::Result {
    let (what, value) = (Quantity::DataSize, bytes.len() as u64);
    if value == expected { Ok(()) } else { Err(Error::Mismatch { what, value, expected }) }
}
