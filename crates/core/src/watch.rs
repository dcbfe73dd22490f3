//! Values that follow the files they are read from.
//!
//! Files are polled through their paths. Unlike a watch on the file itself, that sees the symlink swap by which
//! Kubernetes updates a mounted Secret or ConfigMap.

use std::{
    fs,
    os::unix::fs::MetadataExt,
    path::{Path, PathBuf},
    sync::{
        Arc, Weak,
        atomic::{AtomicU64, Ordering},
    },
    time::Duration,
};

use arc_swap::{ArcSwap, ArcSwapOption};
use parking_lot::Mutex;
use secrecy::SecretString;

/// How often files are looked at. A change is read once it has stood still for this long.
pub const POLL: Duration = Duration::from_millis(500);

/// The most polls between two tries of a file that failed to load. The cause may lie outside the file, as when
/// the process is out of descriptors.
const LONGEST_RETRY: u32 = 128;

/// The state of a file as far as it can be told without reading it.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Stamp(Option<(u64, u64, u64, i64, i64)>);

impl Stamp {
    /// The stamp of the file at `path`, following symlinks. A missing file has one too.
    pub fn of(path: &Path) -> Self {
        Self(fs::metadata(path).ok().map(|m| (m.dev(), m.ino(), m.len(), m.ctime(), m.ctime_nsec())))
    }
}

type Load<T> = dyn Fn() -> Result<T, String> + Send + Sync;

/// A value that is loaded again when its files change. A failed load keeps the last good value.
pub struct Watched<T>(Arc<Shared<T>>);

struct Shared<T> {
    paths: Vec<PathBuf>,
    load: Box<Load<T>>,
    value: ArcSwap<T>,
    problem: ArcSwapOption<String>,
    version: AtomicU64,
    loaded: Mutex<Vec<Stamp>>,
}

impl<T> Clone for Watched<T> {
    fn clone(&self) -> Self {
        Self(self.0.clone())
    }
}

impl<T: Send + Sync + 'static> Watched<T> {
    /// Calls `load` now and, inside a tokio runtime, whenever one of `paths` changes, until the last clone is
    /// dropped. Errors of `load` name the file, and are logged.
    pub fn open(
        paths: Vec<PathBuf>,
        load: impl Fn() -> Result<T, String> + Send + Sync + 'static,
    ) -> Result<Self, String> {
        let loaded = Mutex::new(stamps(&paths));
        let shared = Arc::new(Shared {
            value: ArcSwap::from_pointee(load()?),
            paths,
            load: Box::new(load),
            problem: ArcSwapOption::empty(),
            version: AtomicU64::new(0),
            loaded,
        });
        if let Ok(runtime) = tokio::runtime::Handle::try_current() {
            runtime.spawn(poll(Arc::downgrade(&shared)));
        }
        Ok(Self(shared))
    }

    /// The last good value.
    pub fn get(&self) -> Arc<T> {
        self.0.value.load_full()
    }

    /// Reads the last good value without touching a counter that other threads share.
    pub fn with<R>(&self, read: impl FnOnce(&T) -> R) -> R {
        read(&self.0.value.load())
    }

    /// Why the files as they are now could not be loaded.
    pub fn problem(&self) -> Option<String> {
        self.0.problem.load().as_deref().cloned()
    }

    /// A number that grows with each new value.
    pub fn version(&self) -> u64 {
        self.0.version.load(Ordering::Acquire)
    }

    /// Loads a change now instead of at the next poll. It blocks for as long as the load takes.
    pub fn refresh(&self) {
        self.0.refresh(stamps(&self.0.paths), false);
    }
}

fn stamps(paths: &[PathBuf]) -> Vec<Stamp> {
    paths.iter().map(|path| Stamp::of(path)).collect()
}

impl<T> Shared<T> {
    /// Loads a change, or with `retry` the same files again. A retry that fails as before is not logged.
    fn refresh(&self, current: Vec<Stamp>, retry: bool) {
        let mut loaded = self.loaded.lock();
        let changed = *loaded != current;
        if !changed && !retry {
            return;
        }
        let result = (self.load)();
        if stamps(&self.paths) != current {
            return; // Written to while it was read; the next poll reads it whole.
        }
        *loaded = current;
        match result {
            Ok(value) => {
                self.value.store(Arc::new(value));
                self.problem.store(None);
                self.version.fetch_add(1, Ordering::Release);
                tracing::info!(files = ?self.paths, "changed file loaded");
            }
            Err(problem) if !changed && self.problem.load().as_deref() == Some(&problem) => {}
            Err(problem) => {
                tracing::error!(problem, "changed file cannot be used; keeping the last good content");
                self.problem.store(Some(Arc::new(problem)));
            }
        }
    }
}

async fn poll<T: Send + Sync + 'static>(shared: Weak<Shared<T>>) {
    let (mut previous, mut failing) = (Vec::new(), 0_u32);
    loop {
        tokio::time::sleep(POLL).await;
        let Some(shared) = shared.upgrade() else { return };
        failing = if shared.problem.load().is_some() { failing.wrapping_add(1) } else { 0 };
        let retry = failing > 1 && (failing.is_power_of_two() || failing.is_multiple_of(LONGEST_RETRY));
        let look = move || {
            let current = stamps(&shared.paths);
            if current == previous {
                shared.refresh(current.clone(), retry);
            }
            current
        };
        previous = tokio::task::spawn_blocking(look).await.unwrap_or_default();
    }
}

/// Reads a small text file, without its byte order mark. The error names the file.
pub fn read_text(path: &Path) -> Result<String, String> {
    match fs::read_to_string(path) {
        Ok(text) => Ok(text.trim_start_matches('\u{feff}').to_owned()),
        Err(error) => {
            Err(format!("cannot read {}: {error}; check the path and its permissions", path.display()))
        }
    }
}

/// A password or token in a file. A final line end is not part of it; spaces are.
#[derive(Clone)]
pub struct SecretFile(Watched<SecretString>);

impl SecretFile {
    /// Reads the secret at `path`, which must not be empty.
    pub fn open(path: PathBuf) -> Result<Self, String> {
        let load = {
            let path = path.clone();
            move || match read_text(&path)?.trim_end_matches(['\r', '\n']) {
                "" => Err(format!("{} is empty; put the secret into it", path.display())),
                secret => Ok(SecretString::from(secret)),
            }
        };
        Watched::open(vec![path], load).map(Self)
    }

    /// The secret as the file holds it at this moment, or the last good one.
    pub fn get(&self) -> Arc<SecretString> {
        self.0.refresh();
        self.0.get()
    }

    /// A number that grows when the file changes, as of this moment.
    pub fn version(&self) -> u64 {
        self.0.refresh();
        self.0.version()
    }

    /// That number as of the last look at the file, which costs no system call.
    pub fn loaded_version(&self) -> u64 {
        self.0.version()
    }

    /// Why the file as it is now cannot be used.
    pub fn problem(&self) -> Option<String> {
        self.0.problem()
    }
}

#[cfg(test)]
mod tests {
    use secrecy::ExposeSecret;

    use super::*;

    #[test]
    fn a_line_end_is_not_part_of_a_secret_and_spaces_are() {
        let folder = tempfile::tempdir().unwrap();
        let path = folder.path().join("password");
        for saved in [" pass word ", " pass word \n", " pass word \r\n", "\u{feff} pass word \r\n\r\n"] {
            fs::write(&path, saved).unwrap();
            assert_eq!(SecretFile::open(path.clone()).unwrap().get().expose_secret(), " pass word ");
        }
        fs::write(&path, "\n").unwrap();
        assert!(SecretFile::open(path).err().unwrap().contains("password is empty"));
    }

    #[tokio::test(start_paused = true)]
    async fn a_change_that_could_not_be_read_is_tried_again_until_it_can() {
        let folder = tempfile::tempdir().unwrap();
        let (path, obstacle) = (folder.path().join("token"), folder.path().join("obstacle"));
        fs::write(&path, "old").unwrap();
        let (file, blocked) = (path.clone(), obstacle.clone());
        let load =
            move || if blocked.exists() { Err("too many open files".into()) } else { read_text(&file) };
        let watched = Watched::open(vec![path.clone()], load).unwrap();
        fs::write(&obstacle, "").unwrap();
        fs::write(&path, "newer").unwrap();
        tokio::time::sleep(POLL * 300).await;
        assert_eq!((watched.get().as_str(), watched.problem().is_some()), ("old", true));
        fs::remove_file(&obstacle).unwrap();
        tokio::time::sleep(POLL * LONGEST_RETRY).await;
        assert_eq!((watched.get().as_str(), watched.problem(), watched.version()), ("newer", None, 1));
    }

    #[tokio::test(start_paused = true)]
    async fn a_swapped_symlink_is_followed_and_a_bad_file_keeps_the_last_good_value() {
        let folder = tempfile::tempdir().unwrap();
        let path = folder.path().join("number");
        let swap = |text: &str| {
            fs::write(folder.path().join(text), text).unwrap();
            std::os::unix::fs::symlink(text, folder.path().join("next")).unwrap();
            fs::rename(folder.path().join("next"), &path).unwrap();
        };
        swap("1");
        let file = path.clone();
        let load = move || read_text(&file)?.parse::<u8>().map_err(|error| error.to_string());
        let watched = Watched::open(vec![path.clone()], load).unwrap();
        for (text, value, broken) in [("2", 2, false), ("two", 2, true), ("3", 3, false)] {
            swap(text);
            tokio::time::sleep(POLL * 3).await;
            assert_eq!((*watched.get(), watched.problem().is_some()), (value, broken), "after {text}");
        }
    }
}
