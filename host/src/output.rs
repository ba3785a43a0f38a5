//! Files that appear whole or not at all.

use std::fs::{self, File};
use std::io::{self, ErrorKind};
use std::path::{Path, PathBuf};
use std::sync::{Mutex, MutexGuard, Once, PoisonError};

use tempfile::{NamedTempFile, TempPath};

/// As many symbolic links as Linux follows.
const MAX_LINKS: usize = 40;

/// The file that writing to `path` makes or replaces, with symbolic links followed.
///
/// It refuses a folder, a name that ends as a folder's does, a device, and a file that is
/// write-protected. It changes nothing.
pub fn destination(path: &Path) -> io::Result<PathBuf> {
    let mut path = path.to_owned();
    for _ in 0..MAX_LINKS {
        // `Path` overlooks a last `/` or `/.`.
        let written = path.as_os_str().as_encoded_bytes();
        if !path.file_name().is_some_and(|name| written.ends_with(name.as_encoded_bytes())) {
            return Err(io::Error::new(ErrorKind::IsADirectory, "names a folder, not a file"));
        }
        match path.symlink_metadata() {
            Ok(link) if link.is_symlink() => path = folder(&path).join(path.read_link()?),
            Ok(old) => return check_replaceable(&path, &old).and(std::path::absolute(&path)),
            Err(error) if error.kind() == ErrorKind::NotFound => return std::path::absolute(path),
            Err(error) => return Err(error),
        }
    }
    Err(io::Error::new(ErrorKind::InvalidInput, "too many levels of symbolic links"))
}

fn check_replaceable(path: &Path, old: &fs::Metadata) -> io::Result<()> {
    if !old.is_file() {
        let kind = if old.is_dir() { ErrorKind::IsADirectory } else { ErrorKind::InvalidInput };
        return Err(io::Error::new(kind, "not a regular file"));
    }
    // A rename would ignore the file's own permissions, so they are tried here.
    if old.permissions().readonly() {
        return Err(io::Error::new(ErrorKind::PermissionDenied, "the file is write-protected"));
    }
    let mut options = File::options();
    // GENERIC_WRITE and DELETE: this fails if a program that has the file open forbids a rename.
    #[cfg(windows)]
    std::os::windows::fs::OpenOptionsExt::access_mode(&mut options, 0x4001_0000);
    options.write(true).open(path).map(drop)
}

/// A file that takes its destination's place when it is finished. Dropping it leaves nothing.
#[derive(Debug)]
pub struct OutputFile {
    file: File,
    /// `None` where the system has files with no name, which not even a crash leaves behind.
    name: Option<TemporaryName>,
    destination: PathBuf,
}

impl OutputFile {
    /// An empty file in the folder of `path`'s [`destination`].
    pub fn create(path: &Path) -> io::Result<Self> {
        let destination = destination(path)?;
        #[cfg(target_os = "linux")]
        if let Some(file) = unnamed::create(folder(&destination)) {
            return Ok(Self { file, name: None, destination });
        }
        Self::named(destination)
    }

    fn named(destination: PathBuf) -> io::Result<Self> {
        // Opened as any new file is, and not for its owner alone as temporary files are.
        let (file, name) = beside(&destination, |name| File::create_new(name))?.into_parts();
        Ok(Self { file, name: Some(TemporaryName::new(name)), destination })
    }

    /// The file to write to.
    pub const fn file(&self) -> &File {
        &self.file
    }

    /// Puts the file in its place. One that replaces another reaches the disk first, so that a
    /// power cut leaves one of the two.
    pub fn finish(self) -> io::Result<()> {
        if let Ok(old) = self.destination.metadata() {
            self.file.set_permissions(old.permissions())?;
            self.file.sync_all()?;
        }
        let name = match self.name {
            Some(name) => name,
            #[cfg(target_os = "linux")]
            None => {
                let linked = beside(&self.destination, |name| unnamed::link(&self.file, name))?;
                TemporaryName::new(linked.into_temp_path())
            }
            #[cfg(not(target_os = "linux"))]
            None => unreachable!("only Linux has files with no name"),
        };
        let renamed = fs::rename(&name.0, &self.destination);
        if cfg!(windows) && renamed.is_err() && self.destination.is_file() {
            return replace_open_file(&name.0, &self.destination);
        }
        renamed
    }
}

/// Some of Windows' file systems cannot rename over a file that is open, but can move it aside.
fn replace_open_file(new: &Path, destination: &Path) -> io::Result<()> {
    let mut old = beside(destination, |name| fs::rename(destination, name))?.into_temp_path();
    fs::rename(new, destination).inspect_err(|_| {
        old.disable_cleanup(true);
        let _ = fs::rename(&old, destination);
    })
}

fn folder(destination: &Path) -> &Path {
    destination.parent().unwrap_or(destination)
}

/// Has `make` make a file under an unused name in the destination's folder.
fn beside<T>(
    destination: &Path,
    make: impl FnMut(&Path) -> io::Result<T>,
) -> io::Result<NamedTempFile<T>> {
    tempfile::Builder::new().prefix(".tilemem-").make_in(folder(destination), make)
}

/// A file that is removed when this is dropped, or when another thread ends the process.
#[derive(Debug)]
struct TemporaryName(TempPath);

impl TemporaryName {
    fn new(path: TempPath) -> Self {
        extern "C" fn remove_all() {
            // A forked child inherits the list, perhaps locked, but the files are not its own.
            let Ok(names) = NAMES.try_lock() else { return };
            for (_, path) in names.iter().filter(|(owner, _)| *owner == std::process::id()) {
                let _ = fs::remove_file(path);
            }
        }
        static AT_EXIT: Once = Once::new();
        // SAFETY: the function takes no arguments, and does not unwind.
        AT_EXIT.call_once(|| _ = unsafe { libc::atexit(remove_all) });
        names().push((std::process::id(), path.to_path_buf()));
        Self(path)
    }
}

impl Drop for TemporaryName {
    fn drop(&mut self) {
        names().retain(|(_, path)| *path != *self.0);
    }
}

/// Each [`TemporaryName`], with the process that made it.
static NAMES: Mutex<Vec<(u32, PathBuf)>> = Mutex::new(Vec::new());

fn names() -> MutexGuard<'static, Vec<(u32, PathBuf)>> {
    NAMES.lock().unwrap_or_else(PoisonError::into_inner)
}

#[cfg(target_os = "linux")]
mod unnamed {
    use std::ffi::CString;
    use std::fs::File;
    use std::io;
    use std::os::fd::AsRawFd;
    use std::os::unix::ffi::OsStrExt;
    use std::os::unix::fs::OpenOptionsExt;
    use std::path::Path;

    /// `None` if the file system has no such files, or there is no `/proc` to link one from.
    pub fn create(folder: &Path) -> Option<File> {
        let file = File::options().write(true).custom_flags(libc::O_TMPFILE).open(folder).ok()?;
        Path::new(&proc_path(&file)).exists().then_some(file)
    }

    pub fn link(file: &File, name: &Path) -> io::Result<()> {
        let (from, to) =
            (CString::new(proc_path(file))?, CString::new(name.as_os_str().as_bytes())?);
        let (here, follow) = (libc::AT_FDCWD, libc::AT_SYMLINK_FOLLOW);
        // SAFETY: both paths are C strings that outlive the call.
        let status = unsafe { libc::linkat(here, from.as_ptr(), here, to.as_ptr(), follow) };
        if status == 0 { Ok(()) } else { Err(io::Error::last_os_error()) }
    }

    fn proc_path(file: &File) -> String {
        format!("/proc/self/fd/{}", file.as_raw_fd())
    }
}

/// The ways of file systems that the tests may not run on.
#[cfg(test)]
mod tests {
    use std::io::Write;

    use super::*;

    #[test]
    fn a_named_file_replaces_its_destination_or_vanishes() -> io::Result<()> {
        let folder = tempfile::tempdir()?;
        let [path, other] = ["out", "other"].map(|name| folder.path().join(name));
        let contents = || -> io::Result<_> {
            Ok((fs::read_to_string(&path)?, fs::read_dir(folder.path())?.count()))
        };
        fs::write(&path, "old")?;
        OutputFile::named(path.clone())?.file().write_all(b"dropped")?;
        assert_eq!(contents()?, ("old".into(), 1));

        let output = OutputFile::named(path.clone())?;
        output.file().write_all(b"new")?;
        output.finish()?;
        assert_eq!(contents()?, ("new".into(), 1));

        assert!(replace_open_file(&other, &path).is_err());
        assert_eq!(contents()?, ("new".into(), 1));
        fs::write(&other, "newer")?;
        replace_open_file(&other, &path)?;
        assert_eq!(contents()?, ("newer".into(), 1));
        Ok(())
    }
}
