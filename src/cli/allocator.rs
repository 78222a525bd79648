//! Has glibc give memory back in a process that does many reviews.
//!
//! By default each thread keeps a heap of its own at the largest size that it ever had, and so does the room for large
//! buffers. Over a fleet, every thread sooner or later reads a large index, and the process grows to several times
//! what it uses.
#![allow(unsafe_code)]

const HEAPS: libc::c_int = 1;
/// A buffer of this size is mapped by itself, and unmapped when it is freed.
const LARGE_BYTES: libc::c_int = 1 << 20;

/// To be called before a second thread starts.
pub fn keep_small() {
    for (setting, value) in [(libc::M_ARENA_MAX, HEAPS), (libc::M_MMAP_THRESHOLD, LARGE_BYTES)] {
        // SAFETY: the call takes no pointer, and no other thread is allocating.
        unsafe { libc::mallopt(setting, value) };
    }
}
