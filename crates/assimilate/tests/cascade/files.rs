use whorls_assimilate::{Model, Result};
use whorls_io::Archive;

use crate::support::MODEL;

fn archive() -> Result<Archive> {
    let folder = tempfile::tempdir().unwrap();
    MODEL.save(folder.path().join("model"))?;
    Ok(Archive::load(folder.path().join("model"))?)
}

#[test]
fn a_saved_model_loads_whole() -> Result<()> {
    assert_eq!(Model::from_bytes(&archive()?.to_bytes()?, "model")?, *MODEL);
    Ok(())
}

#[test]
fn a_model_that_is_inconsistent_is_refused_with_the_cause() -> Result<()> {
    fn replace(archive: &mut Archive, key: &str, from: &str, to: &str) {
        let entry = archive.metadata.get_mut(key).unwrap();
        assert!(entry.contains(from));
        *entry = entry.replace(from, to);
    }
    type Change = fn(&mut Archive);
    let changes: [(Change, &str); 8] = [
        (
            |a| replace(a, "format_version", "1", "9"),
            "format version 9",
        ),
        (|a| drop(a.metadata.remove("scales")), "`scales` is missing"),
        (
            |a| replace(a, "config", "\"pairs\":4", "\"pairs\":4000000000"),
            "pairs is 4000000000",
        ),
        (
            |a| replace(a, "config", "\"pairs\":4", "\"pears\":4"),
            "pears",
        ),
        (|a| replace(a, "config", "[16,16]", "[16,32]"), "has shape"),
        (
            |a| replace(a, "config", "[12,16]", "[120,16]"),
            "must be coarser",
        ),
        (
            |a| drop(a.tensors.remove("corrector.embedding.bias")),
            "`embedding.bias` is missing",
        ),
        (
            |a| {
                drop(
                    a.tensors
                        .insert("stray".into(), ndarray::arr0(1.0).into_dyn()),
                )
            },
            "`stray`",
        ),
    ];
    for (change, cause) in changes {
        let mut archive = archive()?;
        change(&mut archive);
        let message = Model::from_bytes(&archive.to_bytes()?, "model")
            .unwrap_err()
            .to_string();
        assert!(
            message.contains(cause) && !message.contains('\n'),
            "{message}"
        );
    }
    Ok(())
}
