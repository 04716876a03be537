//! The runtime's modules are layers, and each imports only those below it.

use std::collections::BTreeMap;
use std::fs;
use std::path::Path;

use proc_macro2::{TokenStream, TokenTree};

/// From the lowest up. The modules of one layer do not import each other.
const LAYERS: [&[&str]; 10] = [
    &["ground"],
    &["kernel"],
    &["backend"],
    &["reference"],
    &["cpu", "cuda"],
    &["graph", "program"],
    &["planner"],
    &["runner"],
    &["api"],
    &["cluster"],
];
/// These are built on all the layers, and nothing is built on them.
const TOP: [&str; 4] = ["doctor", "interop", "math", "python"];

fn height(module: &str) -> usize {
    let layers = LAYERS.into_iter().chain([&TOP[..]]);
    layers.into_iter().position(|layer| layer.contains(&module)).unwrap_or_else(|| panic!("`{module}` is in no layer"))
}

fn tokens(file: &Path) -> Vec<TokenTree> {
    fs::read_to_string(file).unwrap().parse::<TokenStream>().unwrap().into_iter().collect()
}

/// The module behind each name that the crate's root exports.
fn exports(root: &Path) -> BTreeMap<String, String> {
    let mut exports = BTreeMap::new();
    for item in tokens(root).split(|token| token.to_string() == ";") {
        let Some(start) = item.iter().position(|token| token.to_string() == "use") else { continue };
        let names = item[item.len() - 1].to_string();
        let names = names.split(|letter: char| !letter.is_alphanumeric() && letter != '_');
        exports.extend(names.map(|name| (name.to_string(), item[start + 1].to_string())));
    }
    exports
}

/// Collects the first name of each path that starts at the crate's root. `depth` is how many `super`s
/// lead there from the file.
fn collect_names(tokens: &[TokenTree], depth: usize, names: &mut Vec<String>) {
    let words: Vec<_> = tokens
        .iter()
        .map(|token| if let TokenTree::Group(_) = token { String::new() } else { token.to_string() })
        .collect();
    let roots = [vec!["crate", ":", ":"], vec!["kernelsmith", ":", ":"], ["super", ":", ":"].repeat(depth)];
    for (index, token) in tokens.iter().enumerate() {
        let follows_root = roots.iter().any(|root| index >= root.len() && words[index - root.len()..index] == root[..]);
        let inner: Vec<_> =
            if let TokenTree::Group(group) = token { group.stream().into_iter().collect() } else { Vec::new() };
        if follows_root && inner.is_empty() {
            names.push(words[index].clone());
        } else if follows_root {
            names.extend(
                inner.split(|token| token.to_string() == ",").filter_map(|path| Some(path.first()?.to_string())),
            );
        } else {
            collect_names(&inner, depth, names);
        }
    }
}

#[test]
fn each_module_imports_only_lower_layers() {
    let source = Path::new(env!("CARGO_MANIFEST_DIR")).join("src");
    let (exports, mut imports, mut breaches) = (exports(&source.join("lib.rs")), 0, Vec::new());
    for entry in
        walkdir::WalkDir::new(&source).into_iter().map(Result::unwrap).filter(|entry| entry.file_type().is_file())
    {
        let path = entry.path().strip_prefix(&source).unwrap().with_extension("");
        let own = path.iter().next().unwrap().to_str().unwrap();
        let mut names = Vec::new();
        if own != "lib" {
            collect_names(&tokens(entry.path()), entry.depth() - usize::from(path.ends_with("mod")), &mut names);
        }
        for name in names {
            // An attribute's expansion calls the public API.
            let module = match exports.get(&name).map_or(name.as_str(), String::as_str) {
                "kernelsmith_macros" if name == "Element" => "ground",
                "kernelsmith_macros" => "api",
                // A macro is exported from the crate's root, wherever it is written.
                "__export_to_python" => "python",
                module => module,
            };
            imports += 1;
            if module != own && height(module) >= height(own) {
                breaches.push(format!("{} imports `{name}` from `{module}`", path.display()));
            }
        }
    }
    assert!(imports > 300, "only {imports} imports were found");
    assert!(breaches.is_empty(), "{breaches:#?}");
}
