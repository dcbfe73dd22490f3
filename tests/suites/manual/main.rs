//! The README, the docs and the example configurations say what the binary does.

mod generated;
#[path = "../directory_api/mock.rs"]
mod mock;
#[path = "../directory_api/vendors.rs"]
mod vendors;

use std::{
    fs,
    path::{Path, PathBuf},
};

use groupd_tests::{Site, pki::Authority, repository};
use regex::Regex;

fn files(folder: &Path, extension: &str) -> Vec<PathBuf> {
    let entries = fs::read_dir(folder).unwrap().map(|entry| entry.unwrap().path());
    let found = entries.flat_map(|path| if path.is_dir() { files(&path, extension) } else { vec![path] });
    found
        .filter(|path| extension.is_empty() || path.extension().is_some_and(|own| own == extension))
        .collect()
}

fn pages() -> Vec<(PathBuf, String)> {
    let at_the_top = ["README.md", "CHANGELOG.md", "CONTRIBUTING.md"].map(|name| repository().join(name));
    let pages = files(&repository().join("docs"), "md").into_iter().chain(at_the_top);
    pages.map(|path| (path.clone(), fs::read_to_string(path).unwrap())).collect()
}

fn blocks(page: &str, language: &str) -> Vec<String> {
    let block = Regex::new(&format!("(?ms)^```{language}\n(.*?)^```")).unwrap();
    block.captures_iter(page).map(|found| found[1].to_owned()).collect()
}

/// Runs `groupd check` on `config`, with the sample group files and a made-up file for each one that it names.
fn assert_valid(config: &str, origin: &Path) {
    // Mounted secrets have absolute paths, which a test must not write to.
    let config = Regex::new(r#"(_file = ")/"#).unwrap().replace_all(config, "$1");
    let (site, examples, authority) =
        (Site::new(&config), repository().join("config/examples"), Authority::default());
    for sample in files(&examples.join("groups"), "") {
        site.write(sample.strip_prefix(&examples).unwrap().to_str().unwrap(), fs::read(&sample).unwrap());
        site.write(sample.file_name().unwrap().to_str().unwrap(), fs::read(&sample).unwrap());
    }
    let queues = fs::read_to_string(examples.join("queues.yaml")).unwrap();
    let pair = authority.issue_for_loopback();
    for named in Regex::new(r#"(\w+)_file = "([^"]+)""#).unwrap().captures_iter(&config) {
        match &named[1] {
            "key" if named[2].ends_with("seal-key") => site.write(&named[2], "k".repeat(32)),
            "cert" | "client_cert" => site.write(&named[2], &pair.cert),
            "key" | "client_key" => site.write(&named[2], &pair.key),
            "queues" => site.write(&named[2], &queues),
            "service_account" => site.write(&named[2], vendors::workspace::key_file()),
            "ca" | "client_ca" => site.write(&named[2], authority.pem()),
            _ => site.write(&named[2], "made-up"),
        };
    }
    let check = site.run(&["check"]);
    assert_eq!(check.code, 0, "{}: {}", origin.display(), check.stderr);
}

#[test]
fn every_example_configuration_is_valid() {
    let examples = files(&repository().join("config/examples"), "toml");
    let examples: Vec<_> =
        examples.iter().filter(|path| path.parent().unwrap().ends_with("examples")).collect();
    assert!(examples.len() >= 10, "{examples:?}");
    for path in examples {
        assert_valid(&fs::read_to_string(path).unwrap(), path);
    }
}

#[test]
fn the_example_of_queues_passes_its_tests_and_lint() {
    let config = repository().join("config/examples/queues.toml");
    for (command, summary) in [("test", "2 passed, 0 failed"), ("lint", "0 findings")] {
        let printed = Site::new("").run(&[command, "--config", config.to_str().unwrap()]).ok();
        assert!(printed.contains(summary), "{printed}");
    }
}

#[test]
fn every_toml_block_parses_and_every_whole_configuration_is_valid() {
    let mut whole = 0;
    for (path, page) in pages() {
        for block in blocks(&page, "toml") {
            let table: toml::Table =
                block.parse().unwrap_or_else(|error| panic!("{}: {error}", path.display()));
            let defined = |name: &toml::Value| table.get("providers")?.get(name.as_str()?);
            let listed =
                table.get("chains").and_then(|chains| chains.get("default")?.get("providers")?.as_array());
            if listed.is_some_and(|names| names.iter().all(|name| defined(name).is_some())) {
                assert_valid(&block, &path);
                whole += 1;
            }
        }
    }
    assert!(whole >= 3, "only {whole} whole configurations were found");
}

/// Whether `file` exists, and has a heading for `anchor`.
fn leads_somewhere(file: &Path, anchor: Option<regex::Match>) -> bool {
    let anchor_of = |heading: &str| -> String {
        let words = heading.trim_start_matches('#').trim().to_lowercase().replace(' ', "-");
        words.chars().filter(|c| c.is_alphanumeric() || "-_".contains(*c)).collect()
    };
    let has_heading = |wanted: regex::Match| {
        let text = fs::read_to_string(file).unwrap();
        text.lines().any(|line| line.starts_with('#') && anchor_of(line) == wanted.as_str())
    };
    file.exists() && anchor.is_none_or(has_heading)
}

#[test]
fn every_link_leads_to_a_file_and_a_heading() {
    let link = Regex::new(r"\]\(([^)#:]*)(?:#([^)]+))?\)").unwrap();
    let mut broken = Vec::new();
    for (path, page) in pages() {
        for found in link.captures_iter(&page) {
            let target = if found[1].is_empty() { path.clone() } else { path.with_file_name(&found[1]) };
            if !leads_somewhere(&target, found.get(2)) {
                broken.push(format!("{}: {}", path.display(), &found[0]));
            }
        }
    }
    assert_eq!(broken, [""; 0]);
}

#[test]
fn every_page_that_a_message_or_a_comment_names_exists() {
    let mention = Regex::new(r"(docs/[\w/-]+\.md)(?:#([\w-]+))?").unwrap();
    let mut broken = Vec::new();
    for path in ["crates", "config", "docker"].iter().flat_map(|folder| files(&repository().join(folder), ""))
    {
        let bytes = fs::read(&path).unwrap();
        for found in mention.captures_iter(&String::from_utf8_lossy(&bytes)) {
            if !leads_somewhere(&repository().join(&found[1]), found.get(2)) {
                broken.push(format!("{}: {}", path.display(), &found[0]));
            }
        }
    }
    assert_eq!(broken, [""; 0]);
}

#[tokio::test]
async fn the_readmes_commands_print_what_it_shows() {
    let site = Site::new("");
    let demo =
        site.start(site.command(&["serve", "--demo"]).env("GROUPD__SERVER__LISTEN", "127.0.0.1:0")).await;
    let pages =
        ["README.md", "docs/queues.md"].map(|page| fs::read_to_string(repository().join(page)).unwrap());
    let sessions = blocks(&pages.concat(), "console");
    assert_eq!(sessions.len(), 5);
    let timing = Regex::new(r"<?[\d.]+ [µm]?s\b").unwrap();
    for session in sessions {
        let (command, shown) = session.split_once('\n').unwrap();
        let command = command.replace("http://127.0.0.1:8080", &demo.url);
        let printed = match command.split(' ').collect::<Vec<_>>()[..] {
            ["$", "curl", "-s", url] => demo.get(url.strip_prefix(&demo.url).unwrap()).await.text,
            ["$", "target/debug/groupd" | "groupd", ref arguments @ ..] => {
                let ran = site.run(arguments);
                // `why` exits with 1 for a pod that waits.
                assert_eq!(ran.code, i32::from(arguments[0] == "why"), "{ran:?}");
                ran.stdout
            }
            _ => panic!("this test cannot run {command}"),
        };
        assert_eq!(timing.replace_all(printed.trim(), ""), timing.replace_all(shown.trim(), ""));
    }
}
