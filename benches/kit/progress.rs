//! What a sweep has measured so far. It is saved after each entry, so that another run can resume it.

use std::collections::BTreeMap;
use std::fs;
use std::path::Path;

use anyhow::{Context, Result, ensure};
use serde::{Deserialize, Serialize};

#[derive(Serialize, Deserialize)]
pub struct Progress {
    /// The card, the kit and the sizes that the times hold for.
    setting: String,
    /// By the name of their entry in the tuning table.
    pub entries: BTreeMap<String, Swept>,
}

#[derive(Serialize, Deserialize)]
pub struct Swept {
    pub best_value: usize,
    /// Its line in the report.
    pub summary: String,
}

impl Progress {
    pub fn new(setting: String) -> Self {
        Self { setting, entries: BTreeMap::new() }
    }

    pub fn resume(path: &Path, setting: &str) -> Result<Self> {
        let text =
            fs::read_to_string(path).with_context(|| format!("there is no sweep to resume in {}", path.display()))?;
        let progress: Self = serde_json::from_str(&text).with_context(|| format!("cannot read {}", path.display()))?;
        ensure!(
            progress.setting == setting,
            "the saved sweep is of {}, and this run is of {setting}",
            progress.setting
        );
        Ok(progress)
    }

    pub fn save(&self, path: &Path) -> Result<()> {
        fs::write(path, serde_json::to_string_pretty(self)?).with_context(|| format!("cannot write {}", path.display()))
    }

    /// The winners so far, as `KERNELSMITH_TUNING` takes them.
    pub fn overrides(&self) -> String {
        Vec::from_iter(self.entries.iter().map(|(name, swept)| format!("{name}={}", swept.best_value))).join(",")
    }
}
