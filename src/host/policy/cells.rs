//! What the policy says about cells: the weakest boundary, and each unit's image and runtime.

use globset::{GlobBuilder, GlobMatcher};
use serde::Deserialize;

use crate::common::domain::{Backend, Ecosystem, Isolation, Unit, is_made_of};
use crate::host::policy::SettingError;

#[derive(Clone, Debug, Default)]
pub struct Cells {
    pub min_boundary: Option<Backend>,
    /// For the intake cell, and for whatever no rule decides.
    pub shape: Shape,
    rules: Vec<Rule>,
    pub(super) scanner_images: Vec<String>,
}

/// What a container or microVM is made from.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Shape {
    pub image: Option<String>,
    /// A container's runtime, or a pod's runtime class.
    pub runtime: Option<String>,
}

#[derive(Clone, Debug)]
struct Rule {
    path: Option<GlobMatcher>,
    ecosystem: Option<Ecosystem>,
    shape: Shape,
}

/// The `[cells]` table.
#[derive(Default, Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
#[serde(default, deny_unknown_fields)]
pub(super) struct Table {
    image: Option<String>,
    runtime: Option<String>,
    units: Vec<UnitEntry>,
}

#[derive(Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
#[serde(deny_unknown_fields)]
struct UnitEntry {
    path: Option<String>,
    ecosystem: Option<Ecosystem>,
    image: Option<String>,
    runtime: Option<String>,
}

impl Cells {
    pub(super) fn new(min_boundary: Option<Backend>, table: Table) -> Result<Self, SettingError> {
        if matches!(min_boundary, Some(Backend::Auto | Backend::Kubernetes)) {
            return Err(SettingError::invalid(
                "min-boundary takes namespace, container or microvm; a pod counts as a container",
            ));
        }
        let rule = |(number, entry)| Rule::new(entry).map_err(|why| why.within(format!("cells.units entry {number}")));
        Ok(Self {
            min_boundary,
            shape: Shape::new(table.image, table.runtime).map_err(|why| why.within("cells"))?,
            rules: (1..).zip(table.units).map(rule).collect::<Result<_, _>>()?,
            scanner_images: Vec::new(),
        })
    }

    /// The first rule that matches decides.
    pub fn shape_for(&self, unit: &Unit) -> Shape {
        let matches = |rule: &&Rule| {
            rule.ecosystem.is_none_or(|ecosystem| ecosystem == unit.ecosystem)
                && rule.path.as_ref().is_none_or(|path| unit.folder_matches(path))
        };
        self.rules.iter().find(matches).map_or_else(|| self.shape.clone(), |rule| rule.shape.over(&self.shape))
    }

    /// The usual shape, with another image if one is given.
    pub fn shape_with(&self, image: Option<&str>) -> Shape {
        Shape { image: image.map(String::from), runtime: None }.over(&self.shape)
    }

    /// Every shape that a review may need.
    pub fn shapes(&self) -> impl Iterator<Item = Shape> {
        let of_units = self.rules.iter().map(|rule| rule.shape.over(&self.shape));
        let of_scanners = self.scanner_images.iter().map(|image| self.shape_with(Some(image)));
        [self.shape.clone()].into_iter().chain(of_units).chain(of_scanners)
    }

    pub fn names_a_shape(&self) -> bool {
        self.shapes().any(|shape| shape != Shape::default())
    }

    /// The policy's `min-boundary`, if this isolation falls short of it.
    pub fn unmet_minimum(&self, isolation: Isolation) -> Option<Backend> {
        self.min_boundary.filter(|least| isolation < least.isolation())
    }
}

impl Shape {
    fn new(image: Option<String>, runtime: Option<String>) -> Result<Self, SettingError> {
        image.as_deref().map(check_image).transpose()?;
        if runtime.as_deref().is_some_and(|name| !is_made_of(name, "._-")) {
            return Err(SettingError::invalid(
                "`runtime` takes the name under which the engine knows it, such as \"runsc\"",
            ));
        }
        Ok(Self { image, runtime })
    }

    fn over(&self, other: &Self) -> Self {
        Self {
            image: self.image.clone().or_else(|| other.image.clone()),
            runtime: self.runtime.clone().or_else(|| other.runtime.clone()),
        }
    }
}

impl Rule {
    fn new(UnitEntry { path, ecosystem, image, runtime }: UnitEntry) -> Result<Self, SettingError> {
        if (path.is_none() && ecosystem.is_none()) || (image.is_none() && runtime.is_none()) {
            return Err(SettingError::invalid("give a `path` or an `ecosystem`, and an `image` or a `runtime`"));
        }
        let glob = |path: String| {
            let folder = match path.trim_start_matches("./").trim_end_matches('/') {
                _ if path.starts_with('/') => {
                    return Err(SettingError::invalid("`path` is relative to the target's top, which is \".\""));
                }
                "" => ".",
                folder => folder,
            };
            let glob = GlobBuilder::new(folder).literal_separator(true).build();
            glob.map(|glob| glob.compile_matcher()).map_err(SettingError::Glob)
        };
        Ok(Self { path: path.map(glob).transpose()?, ecosystem, shape: Shape::new(image, runtime)? })
    }
}

/// An image's name becomes part of a URL and of a suggested command.
pub fn check_image(name: &str) -> Result<(), SettingError> {
    if is_made_of(name, "._-/:@") && !name.contains("..") && !name.contains("//") {
        Ok(())
    } else {
        Err(SettingError::invalid("an image is named like \"node:22\", or as it was for `fumehood image build`"))
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::common::domain::TreePath;
    use crate::common::ecosystem::Document;

    fn cells(text: &str) -> Result<Cells, SettingError> {
        Cells::new(None, toml::from_str(text).unwrap())
    }

    #[test]
    fn the_first_rule_that_matches_a_unit_decides_over_the_default() {
        let rules = r#"runtime = "runsc"
            units = [
                { path = "./web/*/", ecosystem = "npm", image = "web" },
                { path = ".", image = "top", runtime = "kata" },
                { ecosystem = "npm", image = "node:22" },
            ]"#;
        let shape = |ecosystem, folder: &str| {
            let site = Document::sample("manifest", "").site_at(0);
            let unit = Unit { ecosystem, folder: TreePath::new(folder), site, covers: vec![] };
            let Shape { image, runtime } = cells(rules).unwrap().shape_for(&unit);
            format!("{} {}", image.unwrap_or_default(), runtime.unwrap_or_default())
        };
        assert_eq!(shape(Ecosystem::Npm, "web/shop"), "web runsc");
        assert_eq!(shape(Ecosystem::Npm, "web/shop/deep"), "node:22 runsc");
        assert_eq!(shape(Ecosystem::Npm, ""), "top kata");
        assert_eq!(shape(Ecosystem::Cargo, "web/shop"), " runsc");
    }

    #[test]
    fn mistakes_are_named() {
        assert!(
            cells("image = \"../containers/x\"").unwrap_err().to_string().starts_with("cells: an image is named like")
        );
        assert!(cells("runtime = \"/bin/sh\"").unwrap_err().to_string().contains("`runtime` takes"));
        assert!(
            cells("units = [{ image = \"a\" }]")
                .unwrap_err()
                .to_string()
                .starts_with("cells.units entry 1: give a `path`")
        );
        assert!(cells("units = [{ path = \"[\", image = \"a\" }]").unwrap_err().to_string().contains("glob"));
        assert!(Cells::new(Some(Backend::Auto), Table::default()).is_err());
    }
}
