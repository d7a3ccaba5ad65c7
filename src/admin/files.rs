//! Work on files: off the caller's thread where that must not block, and so that a file gets its name only once it is
//! whole and on disk.

use std::fs;
use std::io::{self, BufWriter, Write};
use std::path::{Path, PathBuf};

use tempfile::NamedTempFile;

use crate::error::{Code, Error, Result};
use crate::store::context::Context;
use crate::system;

/// Something that works on files, and so goes to another thread for each step.
pub struct Aside<T>(Option<T>);

impl<T: Send + 'static> Aside<T> {
    pub fn new(worker: T) -> Aside<T> {
        Aside(Some(worker))
    }

    pub async fn with<R: Send + 'static>(
        &mut self,
        ctx: &Context,
        step: impl FnOnce(&mut T) -> Result<R> + Send + 'static,
    ) -> Result<R> {
        let lent = Aside(self.0.take());
        let (result, worker) = lent.finish(ctx, move |mut worker| Ok((step(&mut worker)?, worker))).await?;
        self.0 = Some(worker);
        Ok(result)
    }

    pub async fn finish<R: Send + 'static>(
        self,
        ctx: &Context,
        step: impl FnOnce(T) -> Result<R> + Send + 'static,
    ) -> Result<R> {
        let worker = self.0.ok_or_else(|| Error::internal("a file was used after it had failed"))?;
        ctx.aside(move || step(worker)).await
    }
}

/// Where the file is, and so where there is room for its temporary ones.
pub fn folder_of(file: &NamedTempFile) -> PathBuf {
    file.path().parent().unwrap_or(file.path()).into()
}

pub fn io_failed(path: &Path, verb: &str, cause: io::Error) -> Error {
    Code::IoFailed.error(format!("cannot {verb} {path:?}: {cause}"))
}

/// Takes what `create_unfinished` gave.
pub fn finish(mut out: BufWriter<NamedTempFile>, path: &Path) -> io::Result<()> {
    out.flush()?;
    out.get_ref().as_file().sync_all()?;
    Ok(out.into_parts().0.persist(path).map(drop)?)
}

/// Returns the name that the file will get, and a new file beside it, with the rights of the file that it replaces.
pub fn create_unfinished(path: &Path) -> io::Result<(PathBuf, NamedTempFile)> {
    let replaced = match fs::metadata(path) {
        Ok(found) if found.is_file() => Some(found),
        // Renaming over a device or a pipe would remove it.
        Ok(_) => return Err(io::Error::other("it is not a regular file")),
        Err(cause) if cause.kind() == io::ErrorKind::NotFound => None,
        Err(cause) => return Err(cause),
    };
    let target = follow_links(path)?;
    let file = system::create_file_in(target.parent().unwrap_or(&target), ".shield-leaderboard-", replaced)?;
    Ok((target, file))
}

/// Unlike `fs::canonicalize`, this also follows a link to a file that does not exist yet.
fn follow_links(path: &Path) -> io::Result<PathBuf> {
    const MOST_LINKS: usize = 40;
    let mut path = path.to_owned();
    for _ in 0..=MOST_LINKS {
        if !path.is_symlink() {
            return Ok(path);
        }
        let target = fs::read_link(&path)?;
        path.pop();
        path.push(target);
    }
    Err(io::Error::other("it has too many levels of symbolic links"))
}
