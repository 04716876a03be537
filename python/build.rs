//! Packs the sources that `kernelsmith.compile` builds on, so that an installed wheel needs no checkout.

use std::error::Error;
use std::path::{Path, PathBuf};
use std::{env, fs};

use sha2::{Digest, Sha256};
use toml_edit::{Array, DocumentMut, value};
use walkdir::WalkDir;

const CRATES: [&str; 4] = ["codegen", "kernels", "macros", "runtime"];

fn read(path: impl AsRef<Path>) -> std::io::Result<Vec<u8>> {
    println!("cargo::rerun-if-changed={}", path.as_ref().display());
    fs::read(path)
}

/// The crates inherit their version and some dependencies from the workspace.
fn workspace() -> Result<Vec<u8>, Box<dyn Error>> {
    let mut manifest: DocumentMut = String::from_utf8(read("../Cargo.toml")?)?.parse()?;
    manifest.retain(|key, _| key == "workspace");
    for key in ["members", "default-members"] {
        manifest["workspace"][key] = value(Array::from_iter(CRATES));
    }
    Ok(manifest.to_string().into_bytes())
}

fn main() -> Result<(), Box<dyn Error>> {
    let mut files = vec![("Cargo.toml".into(), workspace()?), (PathBuf::from("Cargo.lock"), read("Cargo.lock")?)];
    for part in CRATES.iter().flat_map(|name| [format!("../{name}/Cargo.toml"), format!("../{name}/src")]) {
        println!("cargo::rerun-if-changed={part}");
        for entry in WalkDir::new(part).sort_by_file_name() {
            let path = entry?.into_path();
            if path.is_file() {
                files.push((path.strip_prefix("..")?.into(), fs::read(&path)?));
            }
        }
    }
    let mut archive = tar::Builder::new(Vec::new());
    for (path, contents) in files {
        let mut header = tar::Header::new_gnu();
        header.set_size(contents.len() as u64);
        header.set_mode(0o644);
        archive.append_data(&mut header, path, &contents[..])?;
    }
    let archive = archive.into_inner()?;
    let digest: String = Sha256::digest(&archive)[..8].iter().map(|byte| format!("{byte:02x}")).collect();
    println!("cargo::rustc-env=SOURCES_DIGEST={digest}");
    Ok(fs::write(Path::new(&env::var("OUT_DIR")?).join("sources.tar"), archive)?)
}
