//! A recording on disk. Every write ends with the closing brackets, so it is always whole JSON.

use std::fs::File;
use std::io::{self, Seek, SeekFrom, Write};
use std::path::Path;

use super::{Keys, Line, Object, keys};

const VERSION: u32 = 1;
const CLOSING: &[u8] = b"\n]}\n";

pub struct OpFile {
    /// `None` once a write has failed.
    file: Option<File>,
    error: Option<io::Error>,
    /// Where the closing brackets are.
    end: u64,
    is_empty: bool,
    /// Where the op that is being called starts, and whether it is the first.
    open_op: Option<(u64, bool)>,
}

impl OpFile {
    pub fn create(path: &Path, device: Keys) -> io::Result<Self> {
        let mut line = Line::default();
        line.open(
            keys!(version: VERSION, tilemem: env!("CARGO_PKG_VERSION"), device: Object(device)),
        )?;
        line.write_all(b",\"ops\":[")?;
        let mut file = File::create(path)?;
        let end = replace_from(&mut file, 0, line)?;
        Ok(Self { file: Some(file), error: None, end, is_empty: true, open_op: None })
    }

    /// Writes an op that has no result.
    pub fn write(&mut self, op: &str, keys: Keys) {
        self.begin(Line::default(), op, keys);
        self.open_op = None;
    }

    /// Writes an op before it is called, so that the file has it even if the call never returns.
    pub fn begin(&mut self, line: Line, op: &str, keys: Keys) {
        let (start, is_first) = (self.end, self.is_empty);
        let is_written = self.put(start, line, |line| {
            line.write_all(if is_first { b"\n" } else { b",\n" })?;
            line.open(keys!(op: op))?;
            line.more(keys)?;
            line.write_all(b"}")
        });
        self.is_empty &= !is_written;
        self.open_op = is_written.then_some((start, is_first));
    }

    /// Adds the keys of its result to the op that has begun.
    pub fn end(&mut self, line: Line, results: impl FnOnce(&mut Line) -> io::Result<()>) {
        if self.open_op.is_some() {
            self.put(self.end - 1, line, |line| results(line).and_then(|()| line.write_all(b"}")));
            self.open_op = None;
        }
    }

    /// Takes back the op that has begun.
    pub fn withdraw(&mut self) {
        if let Some(op) = self.open_op.take() {
            self.cut(op);
        }
    }

    /// Ends the recording after its last whole op.
    pub fn fail(&mut self, error: io::Error) {
        let whole_ops = self.open_op.take().unwrap_or((self.end, self.is_empty));
        self.cut(whole_ops);
        if self.file.take().is_some() {
            self.error = Some(error);
        }
    }

    pub fn take_error(&mut self) -> Option<io::Error> {
        self.error.take()
    }

    fn put(
        &mut self,
        at: u64,
        mut line: Line,
        fill: impl FnOnce(&mut Line) -> io::Result<()>,
    ) -> bool {
        let Some(file) = &mut self.file else { return false };
        let filled = fill(&mut line);
        // A replay has one device, so it cannot repeat a call with an object of another.
        if line.is_foreign {
            return false;
        }
        match filled.and_then(|()| replace_from(file, at, line)) {
            Ok(end) => self.end = end,
            Err(error) => self.fail(error),
        }
        self.file.is_some()
    }

    fn cut(&mut self, (end, is_empty): (u64, bool)) {
        (self.end, self.is_empty) = (end, is_empty);
        if let Some(file) = &mut self.file {
            // This needs no new space, so it works on a full disk. If not, nothing more can be done.
            let _ = replace_from(file, end, Line::default())
                .and_then(|_| file.set_len(end + CLOSING.len() as u64));
        }
    }
}

/// Puts `line` and the closing brackets at `at`, in one write, and returns where the brackets are.
fn replace_from(file: &mut File, at: u64, mut line: Line) -> io::Result<u64> {
    let end = at + line.bytes().len() as u64;
    line.write_all(CLOSING)?;
    file.seek(SeekFrom::Start(at))?;
    file.write_all(line.bytes()).map(|()| end)
}
