//! One suite for every backend. Hooks check the walls from the inside, against files, processes and
//! listeners that the test sets up.

mod checks;
mod fates;

use crate::support::bed::Bed;

macro_rules! suite {
    ($($name:ident: $bed:expr, $needs:literal;)+) => {$(
        mod $name {
            use super::*;

            #[test]
            #[ignore = $needs]
            fn the_walls_hold() {
                checks::the_walls_hold($bed, "");
            }

            #[test]
            #[ignore = $needs]
            fn each_limit_holds_and_is_reported() {
                checks::each_limit_holds_and_is_reported($bed);
            }

            #[test]
            #[ignore = $needs]
            fn a_scanner_that_is_taken_over_gets_nowhere() {
                crate::scanners::a_targets_plug_in_gets_nowhere($bed);
            }

            #[test]
            #[ignore = $needs]
            fn nothing_survives_a_killed_review() {
                fates::nothing_survives_a_killed_review($bed);
            }

            #[test]
            #[ignore = $needs]
            fn a_cell_that_dies_or_sends_garbage_is_never_clean() {
                fates::a_cell_that_dies_or_sends_garbage_is_never_clean($bed);
            }
        }
    )+};
}

suite! {
    namespace: Bed::Namespace, "needs Node and root";
    docker: Bed::Docker, "needs .ci/engines";
    podman: Bed::Podman, "needs .ci/engines";
    rootless_podman: Bed::RootlessPodman, "needs .ci/engines";
    microvm: Bed::Microvm, "needs .ci/engines and QEMU";
    kubernetes: Bed::Kubernetes, "needs a cluster";
}

#[test]
#[ignore = "needs .ci/engines and runsc"]
fn the_walls_hold_on_gvisor() {
    checks::the_walls_hold(Bed::Docker, "cells.runtime = \"runsc\"");
}
