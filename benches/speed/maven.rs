//! A small Maven project: its reviews, against `mvn test` with an empty local repository. It needs Maven and JDK 17.

use std::fs;
use std::path::Path;
use std::process::Command;

use super::figures::{Target, print_row};
use super::profile::{Reviewer, baseline};
use super::{Result, pair_in_turn, write};

/// The baseline runs these plugins and libraries outside a cell. The plugins are pinned, since their defaults differ
/// between versions of Maven.
const POM: &str = r#"<project xmlns="http://maven.apache.org/POM/4.0.0">
  <modelVersion>4.0.0</modelVersion>
  <groupId>test.example</groupId>
  <artifactId>sample</artifactId>
  <version>1.0</version>
  <properties>
    <maven.compiler.release>17</maven.compiler.release>
    <project.build.sourceEncoding>UTF-8</project.build.sourceEncoding>
  </properties>
  <dependencies>
    <dependency>
      <groupId>com.fasterxml.jackson.core</groupId><artifactId>jackson-databind</artifactId><version>2.22.4</version>
    </dependency>
    <dependency><groupId>com.google.guava</groupId><artifactId>guava</artifactId><version>33.5.0-jre</version></dependency>
    <dependency>
      <groupId>org.apache.commons</groupId><artifactId>commons-lang3</artifactId><version>3.20.0</version>
    </dependency>
    <dependency><groupId>org.slf4j</groupId><artifactId>slf4j-api</artifactId><version>2.0.17</version></dependency>
    <dependency>
      <groupId>org.junit.jupiter</groupId><artifactId>junit-jupiter</artifactId><version>5.14.2</version>
      <scope>test</scope>
    </dependency>
  </dependencies>
  <build>
    <plugins>
      <plugin><artifactId>maven-resources-plugin</artifactId><version>3.3.1</version></plugin>
      <plugin><artifactId>maven-compiler-plugin</artifactId><version>3.14.1</version></plugin>
      <plugin><artifactId>maven-surefire-plugin</artifactId><version>3.5.4</version></plugin>
    </plugins>
  </build>
</project>
"#;
const SOURCE: &str = r#"package sample;

import com.fasterxml.jackson.databind.ObjectMapper;
import com.google.common.collect.ImmutableMap;
import org.apache.commons.lang3.StringUtils;

public class Greeting {
    public static String toJson(String name) throws Exception {
        return new ObjectMapper().writeValueAsString(ImmutableMap.of("hello", StringUtils.capitalize(name)));
    }
}
"#;
const TEST: &str = r#"package sample;

import org.junit.jupiter.api.Assertions;
import org.junit.jupiter.api.Test;

class GreetingTest {
    @Test
    void capitalisesTheName() throws Exception {
        Assertions.assertEquals("{\"hello\":\"World\"}", Greeting.toJson("world"));
    }
}
"#;
/// The baseline builds and tests, so a review that could not do so is not comparable.
const ARGUMENTS: &[&str] = &["project", "--require=build,tests"];

/// The seconds of one round's reviews.
struct Reviews {
    first: f64,
    repeat: f64,
}

pub fn run(scratch: &Path, rounds: u32) -> Result {
    let project = scratch.join("project");
    write(&project.join("pom.xml"), POM)?;
    write(&project.join("src/main/java/sample/Greeting.java"), SOURCE)?;
    write(&project.join("src/test/java/sample/GreetingTest.java"), TEST)?;

    let (mut firsts, mut repeats) = (Vec::new(), Vec::new());
    for round in 0..rounds {
        println!("round {round}");
        let (test, reviews) = pair_in_turn(round, || test(scratch, &project), || review(scratch))?;
        firsts.push(reviews.first / test);
        repeats.push(reviews.repeat / test);
    }
    print_row("first review / mvn test", Target::AtMost(1.25), firsts);
    print_row("repeat / mvn test", Target::None, repeats);
    Ok(())
}

fn test(scratch: &Path, project: &Path) -> Result<f64> {
    let repository = tempfile::tempdir_in(scratch)?;
    let mut maven = Command::new("mvn");
    maven.args(["--batch-mode", "--quiet", "test"]).arg(format!("-Dmaven.repo.local={}", repository.path().display()));
    let seconds = baseline("mvn test", maven.current_dir(project))?;
    fs::remove_dir_all(project.join("target"))?;
    Ok(seconds)
}

fn review(scratch: &Path) -> Result<Reviews> {
    let reviewer = Reviewer::with_empty_cache(scratch)?;
    let first = reviewer.review("first review", ARGUMENTS)?.seconds;
    let repeat = reviewer.review("repeat", ARGUMENTS)?.seconds;
    Ok(Reviews { first, repeat })
}
