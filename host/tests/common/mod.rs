//! Files made word by word, as their specifications describe them.
#![allow(dead_code, reason = "each program uses a part")]

use std::io::Write;

use tempfile::NamedTempFile;
use tilemem::ResourceDesc;
use tilemem_host::files::{FileError, FileType, Shape, Texture, no_progress};

pub fn noise(len: usize) -> Vec<u8> {
    let mut bytes = vec![0; len];
    fastrand::Rng::with_seed(len as u64).fill(&mut bytes);
    bytes
}

pub fn words(words: &[u32]) -> Vec<u8> {
    words.iter().flat_map(|word| word.to_le_bytes()).collect()
}

pub fn file_of(bytes: &[u8]) -> NamedTempFile {
    let mut file = NamedTempFile::new().unwrap();
    file.write_all(bytes).unwrap();
    file
}

pub fn open(bytes: &[u8]) -> Result<Texture, FileError> {
    Texture::open(file_of(bytes).path())
}

/// Why the bytes cannot be opened, or once open cannot be read.
pub fn refusal(bytes: &[u8]) -> String {
    open(bytes).and_then(|texture| try_subresources(&texture)).expect_err("accepted").to_string()
}

pub fn try_subresources(texture: &Texture) -> Result<Vec<Vec<u8>>, FileError> {
    let read = |index| {
        let mut bytes = vec![0xEE; texture.measure(index, None)?];
        texture.read(index, None, &mut bytes).map(|()| bytes)
    };
    (0..texture.shape().layout().subresource_count()).map(read).collect()
}

pub fn subresources(texture: &Texture) -> Vec<Vec<u8>> {
    try_subresources(texture).unwrap()
}

pub fn noise_texture(desc: ResourceDesc) -> Texture {
    let shape = Shape::new(&desc).unwrap();
    Texture::from_bytes(shape, noise(shape.packed_bytes() as usize)).unwrap()
}

#[track_caller]
pub fn encoded(texture: &Texture, file_type: FileType) -> Vec<u8> {
    texture.encode(file_type, false, &mut no_progress).unwrap()
}

/// The texture after a trip through a file.
#[track_caller]
pub fn saved_as(texture: &Texture, file_type: FileType) -> Texture {
    Texture::from_file_contents(encoded(texture, file_type)).unwrap()
}

pub fn refusal_to_save(texture: &Texture, file_type: FileType) -> String {
    texture.encode(file_type, false, &mut no_progress).expect_err("accepted").to_string()
}

#[track_caller]
pub fn assert_says(message: String, cause: &str) {
    assert!(message.contains(cause), "{message:?} does not say {cause:?}");
}
