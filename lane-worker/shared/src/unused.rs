//! Memory that a long-lived process has used and no longer needs.

/// A variable that workers get. Without it glibc sets freed blocks aside for each thread, and those
/// keep a sixth of a worker's heap from being given back.
pub const NO_HOARDING: (&str, &str) = ("GLIBC_TUNABLES", "glibc.malloc.tcache_count=0");

/// Gives back the heap that has been freed and the stack that deeper calls have left, both of which
/// the process would keep for good.
pub fn give_back() {
    #[cfg(all(target_os = "linux", target_env = "gnu"))]
    {
        glibc::heap();
        glibc::stack();
    }
}

#[cfg(all(target_os = "linux", target_env = "gnu"))]
#[allow(unsafe_code)]
mod glibc {
    use std::mem::MaybeUninit;

    use nix::libc;

    const STACK_BYTES: usize = 64 << 10;

    pub fn heap() {
        // SAFETY: it takes no pointers and only releases free pages.
        unsafe { libc::malloc_trim(0) };
    }

    /// Its own frame lies where the deeper ones were.
    #[inline(never)]
    pub fn stack() {
        let mut frame = MaybeUninit::<[u8; STACK_BYTES]>::uninit();
        let (start, page) = (frame.as_mut_ptr().cast::<u8>(), rustix::param::page_size());
        let skipped = start.align_offset(page).min(STACK_BYTES);
        let length = (STACK_BYTES - skipped) / page * page;
        // SAFETY: these whole pages are within `frame`, which nothing reads.
        unsafe { libc::madvise(start.add(skipped).cast(), length, libc::MADV_DONTNEED) };
    }
}
