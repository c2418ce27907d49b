//! The imports between the folders of `src/` are those that the architecture page lists.

use std::collections::BTreeSet;
use std::path::Path;

use crate::support::project;

/// Each folder in the page's order, with its imports. `None` for the one that may import any.
fn documented() -> Vec<(String, Option<BTreeSet<String>>)> {
    let page = std::fs::read_to_string(project("docs/architecture.md")).unwrap();
    let rows = page
        .lines()
        .skip_while(|line| !line.starts_with("| Folder"))
        .skip(2);
    let row = |line: &str| {
        let columns = Vec::from_iter(line.split('|').map(str::trim));
        let name = |word: &str| word.trim_matches('`').to_owned();
        let imports = columns[3].split_whitespace().map(name).collect();
        (name(columns[1]), (columns[3] != "Any").then_some(imports))
    };
    rows.take_while(|line| line.starts_with('|'))
        .map(row)
        .collect()
}

/// The code of a file or folder, without its unit tests.
fn code_of(path: &Path) -> String {
    if path.is_file() {
        let text = std::fs::read_to_string(path).unwrap();
        let before_tests = text.split("#[cfg(test)]\nmod tests {").next().unwrap();
        let lines = before_tests
            .lines()
            .filter(|line| !line.trim_start().starts_with("//"));
        return Vec::from_iter(lines).join("\n");
    }
    let module = std::fs::read_to_string(path.join("mod.rs")).unwrap_or_default();
    let mut code = String::new();
    for entry in path.read_dir().unwrap() {
        let path = entry.unwrap().path();
        let name = path.file_stem().unwrap().display();
        let is_test = ["mod", "pub(crate) mod"]
            .iter()
            .any(|word| module.contains(&format!("#[cfg(test)]\n{word} {name};")));
        if !is_test && path.extension().is_none_or(|ending| ending == "rs") {
            code += &code_of(&path);
        }
    }
    code
}

/// The first word of each path that begins with `crate::`, also inside braces.
fn imports_in(code: &str) -> BTreeSet<String> {
    let word = |text: &str| -> String {
        let letters = text.trim_start().chars();
        letters
            .take_while(|letter| letter.is_alphanumeric() || *letter == '_')
            .collect()
    };
    let mut imports = BTreeSet::new();
    for rest in code.split("crate::").skip(1) {
        match rest.strip_prefix('{') {
            Some(list) => imports.extend(list.split(';').next().unwrap().split(',').map(word)),
            None => imports.extend([word(rest)]),
        }
    }
    imports
}

#[test]
fn each_folder_imports_what_the_page_says_and_only_from_above() {
    let entries = project("src")
        .read_dir()
        .unwrap()
        .map(|entry| entry.unwrap().path());
    let folders = entries.filter(|path| path.join("mod.rs").exists());
    let folders =
        BTreeSet::from_iter(folders.map(|path| path.file_name().unwrap().display().to_string()));
    let mut above = BTreeSet::new();
    let mut mistakes = Vec::new();
    for (folder, listed) in documented() {
        let code = code_of(&project("src").join(&folder));
        let mut found = imports_in(&code);
        found.retain(|name| folders.contains(name) && *name != folder);
        if !found.is_subset(&above) || listed.is_some_and(|listed| listed != found) {
            mistakes.push(format!("{folder} imports {found:?}"));
        }
        if folder != "cli" && code.contains("clap::") {
            mistakes.push(format!("{folder} uses clap"));
        }
        above.insert(folder);
    }
    assert!(mistakes.is_empty(), "{mistakes:#?}");
    assert_eq!(above, folders, "the page must list every folder");
}
