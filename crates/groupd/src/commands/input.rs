//! What a command reads from a file, or from standard input if the file is `-`.

use std::{
    fs::File,
    io::{self, Read},
    path::Path,
};

use anyhow::{Error, anyhow};
use encoding_rs_io::DecodeReaderBytesBuilder;
use groupd_queues::Partition;

pub(super) fn is_stdin(path: &Path) -> bool {
    path == "-"
}

/// What messages call it.
pub(super) fn name(path: &Path) -> String {
    if is_stdin(path) { "standard input".into() } else { path.display().to_string() }
}

/// Its text, cut off after `bytes`.
pub(super) fn read_text(path: &Path, bytes: usize) -> io::Result<String> {
    let source: Box<dyn Read> =
        if is_stdin(path) { Box::new(io::stdin()) } else { Box::new(File::open(path)?) };
    let decoded = DecodeReaderBytesBuilder::new().strip_bom(true).build(source);
    io::read_to_string(decoded.take(bytes as u64))
}

/// The `partition` in the file of a `--queues` flag, with that file's [`name`].
pub(super) fn read_queues(path: &Path, partition: &str) -> anyhow::Result<(String, Partition)> {
    let name = name(path);
    let queues = if is_stdin(path) {
        Partition::read(io::stdin(), partition).map_err(|broken| anyhow!("{name}: {broken}"))?
    } else {
        groupd_yunikorn::read_file(path, partition).map_err(Error::msg)?
    };
    Ok((name, queues))
}
