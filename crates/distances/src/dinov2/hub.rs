//! Downloading `facebook/dinov2-small`.

use std::path::PathBuf;

use crate::error::Reason;

/// The folder of the model, after downloading the files that it lacks.
#[cfg(feature = "dinov2")]
pub(super) fn fetch() -> Result<PathBuf, Reason> {
    /// The commit whose output the tests compare with that of `transformers`.
    const REVISION: &str = "ed25f3a31f01632728cabb09d1542f84ab7b0056";

    let offline = std::env::var("HF_HUB_OFFLINE")
        .unwrap_or_default()
        .to_lowercase();
    let repository = hf_hub::HFClientSync::new()?.model("facebook", "dinov2-small");
    let mut path = PathBuf::new();
    for name in super::FILES {
        let download = repository.download_file().filename(name).revision(REVISION);
        path = download
            .local_files_only(["1", "on", "yes", "true"].contains(&&*offline))
            .send()?;
    }
    path.pop();
    Ok(path)
}

#[cfg(not(feature = "dinov2"))]
pub(super) fn fetch() -> Result<PathBuf, Reason> {
    Err("only a build with `--features dinov2` can download it".into())
}
