//! Saving a texture as the kind of file that a name's extension asks for.

use std::path::{Path, PathBuf};
use std::str::FromStr;

use tilemem::{Pitch, Resource};

use super::area::Area;
use super::error::quoted;
use super::output::Output;
use super::{
    Container, FileError, Problem, Progress, Result, Shape, Texture, baked, dds, ktx2, png,
};

/// A kind of file that tilemem writes.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum FileType {
    /// `.dds`.
    Dds,
    /// `.ktx2`.
    Ktx2,
    /// `.png`: a picture of mip 0, with the layers or slices one below the other.
    Png,
    /// `.tiles`.
    Baked,
}

impl FileType {
    const ALL: [Self; 4] = [Self::Dds, Self::Ktx2, Self::Png, Self::Baked];

    /// Its name in lower case, which `parse` takes.
    pub const fn name(self) -> &'static str {
        ["dds", "ktx2", "png", "baked"][self as usize]
    }

    /// Without the dot.
    pub const fn extension(self) -> &'static str {
        if matches!(self, Self::Baked) { "tiles" } else { self.name() }
    }

    /// The type that a name's extension asks for, in any case, or `default` if it has none.
    pub fn for_path(path: &Path, default: Option<Self>) -> Result<Self, FileError> {
        let refuse = |cause: String| {
            Problem::WrongExtension(format!("{cause}; use .dds, .ktx2, .png or .tiles")).at(path)
        };
        let Some(extension) = path.extension() else {
            return default.ok_or_else(|| refuse("the name has no extension".into()));
        };
        Self::ALL.into_iter().find(|it| extension.eq_ignore_ascii_case(it.extension())).ok_or_else(
            || {
                refuse(format!(
                    "tilemem cannot write .{} files",
                    quoted(&extension.to_string_lossy())
                ))
            },
        )
    }

    /// As [`for_path`](Self::for_path), but the extension must not contradict a `wanted` type.
    fn agreed(path: &Path, wanted: Option<Self>) -> Result<Self, FileError> {
        match (Self::for_path(path, wanted)?, wanted) {
            (named, Some(wanted)) if named != wanted => Err(Problem::WrongExtension(format!(
                "a {} file cannot be called .{}; use .{}",
                wanted.name(),
                named.extension(),
                wanted.extension()
            ))
            .at(path)),
            (named, _) => Ok(named),
        }
    }
}

impl FromStr for FileType {
    type Err = Problem;

    fn from_str(text: &str) -> Result<Self> {
        let found = Self::ALL.into_iter().find(|it| text.eq_ignore_ascii_case(it.name()));
        found.ok_or_else(|| Problem::invalid("container", text, "dds, ktx2, png or baked"))
    }
}

/// How to save a texture.
#[derive(Clone, Copy, Debug, Default)]
pub struct SaveOptions<'a> {
    /// The type for a name with no extension. A name with another type's extension is refused.
    pub file_type: Option<FileType>,
    /// Packs each tile of a baked file by itself, with Zstandard.
    pub compress: bool,
    /// Files that must not be replaced, besides the one that the texture was read from.
    pub inputs: &'a [PathBuf],
}

impl Texture {
    /// Writes the kind of file that the name's extension asks for. It appears whole or not at all.
    ///
    /// What the shape says about the meaning of texels is kept in the file, or applied to the
    /// texels where that loses nothing, or else refused.
    pub fn save(
        &self,
        path: &Path,
        options: SaveOptions,
        progress: Progress,
    ) -> Result<(), FileError> {
        let origin = self.origin.as_ref().map(|(_, file)| &**file);
        let output = Output::create(path, origin, options.inputs)?;
        let file_type = FileType::agreed(path, options.file_type)?;
        self.write(file_type, options.compress, output, progress).map(drop)
    }

    /// The contents of the file that [`save`](Self::save) would write.
    pub fn encode(
        &self,
        file_type: FileType,
        compress: bool,
        progress: Progress,
    ) -> Result<Vec<u8>, FileError> {
        self.write(file_type, compress, Output::in_memory(), progress)
    }

    /// [Saves](Self::save) it as a baked file that is not compressed.
    pub fn bake(&self, path: &Path, progress: Progress) -> Result<(), FileError> {
        self.save(
            path,
            SaveOptions { file_type: Some(FileType::Baked), ..Default::default() },
            progress,
        )
    }

    /// [Saves](Self::save) it as a DDS file.
    pub fn save_dds(&self, path: &Path, progress: Progress) -> Result<(), FileError> {
        self.save(
            path,
            SaveOptions { file_type: Some(FileType::Dds), ..Default::default() },
            progress,
        )
    }

    fn write(
        &self,
        file_type: FileType,
        compress: bool,
        mut output: Output,
        progress: Progress,
    ) -> Result<Vec<u8>, FileError> {
        if compress && file_type != FileType::Baked {
            let work = format!("compressing a .{} file", file_type.extension());
            return Err(output.blame(Problem::Unsupported(work)));
        }
        if self.container == Container::Function {
            // The caller's function need not expect other threads.
            output.most_threads = 1;
        } else if compress {
            output.most_threads = usize::MAX;
        }
        match file_type {
            FileType::Dds => dds::write_texture(self, &output, progress),
            FileType::Ktx2 => ktx2::write(self, &output, progress),
            FileType::Png => png::write(self, &output, progress),
            FileType::Baked => baked::write(self, compress, &output, progress),
        }?;
        output.finish()
    }
}

/// Writes a texture resource as a DDS file, which appears whole or not at all.
pub fn save_dds(
    resource: &Resource,
    is_cube: bool,
    path: &Path,
    progress: Progress,
) -> Result<(), FileError> {
    FileType::agreed(path, Some(FileType::Dds))?;
    write_resource(resource, is_cube, Output::create(path, None, &[])?, progress).map(drop)
}

/// The contents of the file that [`save_dds`] would write.
pub fn encode_dds(
    resource: &Resource,
    is_cube: bool,
    progress: Progress,
) -> Result<Vec<u8>, FileError> {
    write_resource(resource, is_cube, Output::in_memory(), progress)
}

fn write_resource(
    resource: &Resource,
    is_cube: bool,
    mut output: Output,
    progress: Progress,
) -> Result<Vec<u8>, FileError> {
    let shape = Shape::new(resource.desc())?.with_cube(is_cube)?;
    let read = |band: &Area, out: &mut [u8]| {
        let texels = band.texels(&shape.subresource(band.subresource)?);
        Ok(resource.read(band.subresource, Some(texels), out, Pitch::TIGHT)?)
    };
    // Only the device knows whether its platform allows other threads.
    output.most_threads = 1;
    dds::write(&shape, &read, &output, progress)?;
    output.finish()
}
