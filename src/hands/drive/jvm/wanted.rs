//! Which JDK a project asks for.

use crate::common::domain::VersionNumber;
use crate::common::ecosystem::maven::GRADLE_SCRIPTS;
use crate::hands::drive::context::UnitWorkspace;
use crate::hands::drive::toolchain::{Range, Wanted};
use crate::hands::formats::maven::{POM, java_releases};

/// Each release of Java that compilers have dropped, with the last JDK that compiles for it.
const DROPPED: [(u16, u16); 3] = [(5, 8), (6, 11), (7, 19)];

pub fn jdk(workspace: &UnitWorkspace) -> Wanted {
    let setting = |file: &str, key: &str| Some(workspace.nearest(&[file])?.ini_tree()[key].text().to_owned());
    let pins = [
        Wanted::pinned_in(workspace, &[".java-version"], "java").pin,
        setting(".sdkmanrc", "java"),
        setting("gradle/gradle-daemon-jvm.properties", "toolchainVersion"),
    ];
    // A pin also names a vendor and a build, and any JDK of that release will do.
    let release = |pin: &String| {
        let number =
            VersionNumber::first_in(pin.rsplit('-').find(|part| part.starts_with(|c: char| c.is_ascii_digit()))?)?;
        Some(if number.major == 1 { number.minor? } else { number.major }.to_string())
    };
    let mut wanted = Wanted { pin: pins.iter().flatten().find_map(release), ranges: Vec::new() };
    let files = [POM].into_iter().chain(GRADLE_SCRIPTS).filter_map(|name| workspace.document(name));
    if let Some(least) = files.flat_map(|file| java_releases(&file)).max() {
        let most = DROPPED.iter().find(|(release, _)| least <= *release).map_or(u16::MAX, |(_, last)| *last);
        wanted.ranges.extend(Range::new(&least.max(8).to_string(), move |[major, ..]| (least..=most).contains(&major)));
    }
    wanted
}
