//! Hears what the stand-in for a page has noticed. It tells by opening a marker path. Foreign code could open one too,
//! which would only add a finding against itself.

use std::path::Path;

use super::tasks::Trace;
use super::tracee::Tracee;
use crate::common::domain::{Behaviour, PageChange};

pub const PAGE_MARKERS: &str = "/run/lock/page/";

impl Trace<'_> {
    pub fn note_page_change(&self, tracee: Tracee, path: &Path) -> Option<()> {
        let change = match path.to_str()?.strip_prefix(PAGE_MARKERS)? {
            "replaced-requests" => PageChange::ReplacedRequests,
            "replaced-wallet" => PageChange::ReplacedWallet,
            "diverted-payment" => PageChange::DivertedPayment,
            "asked-to-sign" => PageChange::AskedToSign,
            _ => return None,
        };
        self.watch.recorder.record(&self.processes.get(&tracee.process)?.actor, Behaviour::Page(change));
        None
    }
}
