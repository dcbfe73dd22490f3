//! Keeping a message fit for the API server.

/// The remedy for whatever may pass by itself.
pub const RETRY: &str = "Try again; if it lasts, an administrator can run `groupd doctor`";

/// Messages quote their input, which may be megabytes long.
const MESSAGE_BYTES: usize = 1024;

/// `text` on one line and of bounded length. The API server drops a warning that holds a control character.
pub(crate) fn shorten(mut text: String) -> String {
    if text.len() > MESSAGE_BYTES {
        // The cause is at the start and the remedy at the end.
        let half = MESSAGE_BYTES / 2;
        text.replace_range(text.floor_char_boundary(half)..text.ceil_char_boundary(text.len() - half), "…");
    }
    text.replace(char::is_control, " ")
}
