//! A long-lived process's memory.

/// Gives back the memory that has been freed, which glibc would keep.
#[allow(unsafe_code)]
pub fn trim() {
    #[cfg(all(target_os = "linux", target_env = "gnu"))]
    // SAFETY: it takes no pointers and only releases free pages.
    unsafe {
        nix::libc::malloc_trim(0)
    };
}
