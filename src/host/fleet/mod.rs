//! Many targets in one command: their list, their reviews on one engine, and the overview of them all.

mod audit;
mod changes;
mod cyclonedx;
mod folder;
mod list;
mod merge;
mod record;
mod row;
mod run;
mod shard;

pub use audit::{Audited, audit};
pub use changes::{Change, Previous};
pub use folder::{PAGE, is_in, review_folder};
pub use list::List;
pub use merge::merge;
pub use record::Fleet;
pub use row::{FindingRow, Outcome, ReviewRow, Row, plain_purl};
pub use run::{Event, Plan, run};
pub use shard::Shard;
