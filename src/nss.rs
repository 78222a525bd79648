//! Keeps a static binary from loading the machine's name service modules.
//!
//! glibc loads the modules that `/etc/nsswitch.conf` names, such as systemd's `resolve` on Fedora and Arch. They
//! bring the machine's own C library into the process, which then crashes. Since glibc 2.34, the services `files`
//! and `dns` are built in and load nothing.
#![allow(unsafe_code)]

use std::ffi::{c_char, c_int};

unsafe extern "C" {
    /// From glibc's `nss.h`. It replaces a database's line of `/etc/nsswitch.conf` for this process.
    fn __nss_configure_lookup(database: *const c_char, services: *const c_char) -> c_int;
}

/// To be called before the first look-up, and before a second thread starts.
pub fn use_built_in_services() {
    for (database, services) in [(c"hosts", c"files dns"), (c"passwd", c"files"), (c"group", c"files")] {
        // SAFETY: both pointers are to static strings that end with a zero byte.
        unsafe { __nss_configure_lookup(database.as_ptr(), services.as_ptr()) };
    }
}
