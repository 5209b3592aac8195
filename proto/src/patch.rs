//! Reading the patch of a `Diff`.

/// The part of a git patch for each file.
pub fn sections(mut patch: &[u8]) -> impl Iterator<Item = &[u8]> {
    std::iter::from_fn(move || {
        let mut lines = patch.split_inclusive(|&byte| byte == b'\n');
        let first = lines.next()?.len();
        let rest = lines.take_while(|line| !line.starts_with(b"diff --git "));
        patch.split_off(..first + rest.map(<[u8]>::len).sum::<usize>())
    })
}

/// A section's first line, which names its file.
pub fn header(section: &[u8]) -> &[u8] {
    section.split(|&byte| byte == b'\n').next().unwrap_or_default()
}
