//! Downloading `facebook/dinov2-small`.

use std::path::PathBuf;

use crate::error::Reason;

/// The folder of the model, after downloading the files that it lacks.
#[cfg(feature = "dinov2")]
pub(super) fn fetch() -> Result<PathBuf, Reason> {
    use std::env;
    use std::time::Duration;

    use ureq::tls::{RootCerts, TlsConfig, TlsProvider};

    const MAX_BYTES: u64 = 1 << 28;

    let home = env::var_os("HF_HOME").map(PathBuf::from);
    let home = home.or_else(|| Some(env::home_dir()?.join(".cache/huggingface")));
    let folder = home
        .ok_or("HF_HOME is not set")?
        .join("whorls/dinov2-small");
    let endpoint = env::var("HF_ENDPOINT").unwrap_or_else(|_| "https://huggingface.co".into());
    let agent = ureq::Agent::config_builder()
        .tls_config(
            TlsConfig::builder()
                .provider(TlsProvider::NativeTls)
                .root_certs(RootCerts::PlatformVerifier)
                .build(),
        )
        .timeout_connect(Some(Duration::from_secs(30)))
        .build()
        .new_agent();
    std::fs::create_dir_all(&folder)?;
    for name in super::FILES
        .into_iter()
        .filter(|name| !folder.join(name).exists())
    {
        let url = format!(
            "{}/facebook/dinov2-small/resolve/main/{name}",
            endpoint.trim_end_matches('/')
        );
        let body = agent.get(url).call()?.into_body().into_with_config();
        whorls_io::write_atomic(folder.join(name), &body.limit(MAX_BYTES).read_to_vec()?)?;
    }
    Ok(folder)
}

#[cfg(not(feature = "dinov2"))]
pub(super) fn fetch() -> Result<PathBuf, Reason> {
    Err("only a build with `--features dinov2` can download it".into())
}
