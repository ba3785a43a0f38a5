//! A recording on disk. Every write ends with the closing brackets, so it is always whole JSON.

use std::fs::File;
use std::io::{self, Read, Seek, SeekFrom, Write};
use std::path::Path;

use super::VERSION;
use super::bytes::Text;
use super::op::Op;
use super::recording::DeviceKeys;
use super::structures::HResult;
use crate::output::destination;

const CLOSING: &[u8] = b"\n]}\n";

/// Finished ops, and then perhaps the op of the call that is under way, which can still change.
pub struct OpFile {
    file: File,
    /// Where the finished ops end.
    end: u64,
    /// Where the first op goes, which has no comma before it.
    start: u64,
    /// What follows the finished ops, without the comma and the closing brackets.
    open_line: Vec<u8>,
}

impl OpFile {
    /// A file that is already there is left as it was if this fails.
    pub fn create(path: &Path, device: &DeviceKeys) -> io::Result<Self> {
        let (tilemem, device) = (env!("CARGO_PKG_VERSION"), serde_json::to_string(device)?);
        let header =
            format!(r#"{{"version":{VERSION},"tilemem":"{tilemem}","device":{device},"ops":["#);
        let empty = [header.as_bytes(), CLOSING].concat();

        let mut file = open_exclusively(path)?;
        let (old_len, mut old_start) = (file.metadata()?.len(), Vec::new());
        (&file).take(empty.len() as u64).read_to_end(&mut old_start)?;
        replace_from(&mut file, 0, &empty).inspect_err(|_| {
            let _ = write_at(&mut file, 0, &old_start);
            let _ = file.set_len(old_len);
        })?;
        let start = header.len() as u64;
        Ok(Self { file, end: start, start, open_line: Vec::new() })
    }

    /// Adds a finished op, ahead of the open one.
    pub fn add(&mut self, op: &Op) -> io::Result<()> {
        let (line, mut text) = (line(op, HResult::S_OK)?, Text::default());
        let comma: &[u8] = if self.open_line.is_empty() { b"" } else { b",\n" };
        for part in [self.separator(), &line, comma, &self.open_line, CLOSING] {
            text.write_all(part)?;
        }
        write_at(&mut self.file, self.end, &text.0)?;
        self.end += (self.separator().len() + line.len()) as u64;
        Ok(())
    }

    /// Writes the op of a call before it is made, so that the file has it even if the call never
    /// returns, and again with its results.
    pub fn set_open(&mut self, op: &Op, result: HResult) -> io::Result<()> {
        self.set_open_line(line(op, result)?)
    }

    /// Makes the open op a finished one.
    pub fn finish(&mut self) {
        self.end += (self.separator().len() + std::mem::take(&mut self.open_line).len()) as u64;
    }

    /// Takes back the open op. This needs no new space, so it works on a full disk.
    pub fn withdraw(&mut self) -> io::Result<()> {
        self.open_line = Vec::new();
        replace_from(&mut self.file, self.end, CLOSING)
    }

    /// Lets another recorder have the file, although a forked child may still have it open.
    pub fn unlock(&self) {
        let _ = self.file.unlock();
    }

    fn separator(&self) -> &'static [u8] {
        if self.end == self.start { b"\n" } else { b",\n" }
    }

    /// Writes only from where `line` differs, as an op may hold all the data of a copy.
    fn set_open_line(&mut self, line: Vec<u8>) -> io::Result<()> {
        if line == self.open_line {
            return Ok(());
        }
        let (separator, mut text) = (self.separator(), Text::default());
        let same = line.iter().zip(&self.open_line).take_while(|(new, old)| new == old).count();
        let skip = if same == 0 { 0 } else { separator.len() + same };
        if same == 0 {
            text.write_all(separator)?;
        }
        text.write_all(&line[same..])?;
        text.write_all(CLOSING)?;
        write_at(&mut self.file, self.end + skip as u64, &text.0)?;
        self.open_line = line;
        Ok(())
    }
}

/// serde writes `{"name":{keys}}`, and a recording has `{"op":"name",keys}`.
fn line(op: &Op, result: HResult) -> io::Result<Vec<u8>> {
    let mut text = Text(br#"{"op""#.to_vec());
    let name = text.0.len();
    serde_json::to_writer(&mut text, op)?;
    text.0[name] = b':';
    text.0.truncate(text.0.len() - "}}".len());
    let keys = name + text.0[name..].iter().position(|&byte| byte == b'{').unwrap_or_default();
    let has_keys = keys + 1 < text.0.len();
    text.0.splice(keys - 1..=keys, has_keys.then_some(b','));
    if result != HResult::S_OK {
        write!(text, r#","result":"{result:?}""#)?;
    }
    text.write_all(b"}").map(|()| text.0)
}

fn write_at(file: &mut File, at: u64, bytes: &[u8]) -> io::Result<()> {
    file.seek(SeekFrom::Start(at))?;
    file.write_all(bytes)
}

fn replace_from(file: &mut File, at: u64, bytes: &[u8]) -> io::Result<()> {
    write_at(file, at, bytes)?;
    file.set_len(at + bytes.len() as u64)
}

/// Others can still read the file, but no other recorder can open it.
fn open_exclusively(path: &Path) -> io::Result<File> {
    let in_use =
        || io::Error::new(io::ErrorKind::ResourceBusy, "another device is recording to it");
    let mut options = File::options();
    options.read(true).write(true).create(true).truncate(false);
    cfg_select! {
        // A lock would keep readers out here.
        windows => {
            use std::os::windows::fs::OpenOptionsExt;
            const FILE_SHARE_READ_AND_DELETE: u32 = 0x1 | 0x4;
            const ERROR_SHARING_VIOLATION: Option<i32> = Some(32);
            options.share_mode(FILE_SHARE_READ_AND_DELETE);
            destination(path).and_then(|path| options.open(path)).map_err(|error| {
                if error.raw_os_error() == ERROR_SHARING_VIOLATION { in_use() } else { error }
            })
        }
        _ => {
            let file = options.open(destination(path)?)?;
            // Some network file systems have no locks, which is no reason to refuse.
            match file.try_lock() {
                Err(std::fs::TryLockError::WouldBlock) => Err(in_use()),
                _ => Ok(file),
            }
        }
    }
}
