//! A container's first steps. The engine has made the walls, and its own settings may have opened them.

use anyhow::{Result, bail};

use crate::common::wire::Spec;
use crate::host::cell::inside;

pub fn enter() -> Result<Spec> {
    let spec = inside::read_spec()?;
    if let Some(place) = inside::unexpected_mount(&spec)? {
        bail!("the engine mounted {} by itself; take it out of containers.conf or mounts.conf", place.display());
    }
    inside::close_etc().map(|()| spec)
}
