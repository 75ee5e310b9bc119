//! Downloading `facebook/dinov2-small`.

use std::path::PathBuf;

use crate::error::Reason;

/// The folder of the model, after downloading the files that it lacks.
#[cfg(feature = "dinov2")]
pub(super) fn fetch() -> Result<PathBuf, Reason> {
    use sha2::{Digest, Sha256};

    /// The commit whose output the tests compare with that of `transformers`.
    const REVISION: &str = "ed25f3a31f01632728cabb09d1542f84ab7b0056";
    /// The SHA-256 of each of its `FILES`.
    const CHECKSUMS: [&str; 2] = [
        "1809f83e3bdb1609a501a610ad4a742f4fd8ae44d72ca4aa0df52d1f2ac8628d",
        "ae1e99fcefd534ed978cdeb8326f08030c96e28b7a81ffcbc98a857c84d14be1",
    ];

    let offline = std::env::var("HF_HUB_OFFLINE")
        .unwrap_or_default()
        .to_lowercase();
    let repository = hf_hub::HFClientSync::new()?.model("facebook", "dinov2-small");
    let mut path = PathBuf::new();
    for (name, checksum) in super::FILES.into_iter().zip(CHECKSUMS) {
        let download = repository.download_file().filename(name).revision(REVISION);
        path = download
            .local_files_only(["1", "on", "yes", "true"].contains(&&*offline))
            .send()?;
        let digest = Sha256::digest(std::fs::read(&path)?);
        let digits = digest.iter().map(|byte| format!("{byte:02x}"));
        if digits.collect::<String>() != checksum {
            let stored = path.canonicalize()?;
            return Err(format!("{stored:?} has the wrong checksum; delete it").into());
        }
    }
    path.pop();
    Ok(path)
}

#[cfg(not(feature = "dinov2"))]
pub(super) fn fetch() -> Result<PathBuf, Reason> {
    Err("only a build with `--features dinov2` can download it".into())
}
