use whorls_cascade::{Cascade, Model, Result};
use whorls_core::Assimilator;
use whorls_io::Archive;
use whorls_nn::ModelFile;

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
            |a| replace(a, "format_version", "2", "9"),
            "format version 9",
        ),
        (|a| drop(a.metadata.remove("scales")), "`scales` is missing"),
        (
            |a| replace(a, "config", "\"substeps\":", "\"substeps\":400000000"),
            "substeps is 400000000",
        ),
        (
            |a| replace(a, "config", "\"substeps\":", "\"sidesteps\":"),
            "sidesteps",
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

#[test]
fn a_model_from_before_sensing_and_assessments_gives_the_same_mean() -> Result<()> {
    let released = concat!(env!("CARGO_MANIFEST_DIR"), "/../../fixtures/released/1/");
    let mut archive = Archive::load(format!("{released}exact.safetensors"))?;
    let whole = Model::from_bytes(&archive.to_bytes()?, "model")?;
    archive.metadata.remove("assessment");
    for (entry, path, key) in [
        ("config", "", "sensing"),
        ("config", "/networks/bands", "closure"),
        ("scales", "", "forecast_error"),
        ("training", "", "variables"),
        ("training", "", "coordinates"),
        ("training", "", "time_step"),
        ("training", "/recipe", "sensing"),
    ] {
        let json = archive.metadata.get_mut(entry).unwrap();
        let mut value: serde_json::Value = serde_json::from_str(json).unwrap();
        value
            .pointer_mut(path)
            .unwrap()
            .as_object_mut()
            .unwrap()
            .remove(key)
            .unwrap();
        *json = value.to_string();
    }
    let earlier = Model::from_bytes(&archive.to_bytes()?, "model")?;
    let mut filters = [Cascade::new(&earlier)?, Cascade::new(&whole)?];
    let observations = whorls_io::read_fields(format!("{released}exact-obs.npy"))?;
    for frame in observations.index_axis(ndarray::Axis(0), 0).outer_iter() {
        let [a, b] = filters
            .each_mut()
            .map(|filter| filter.assimilate(frame).unwrap().mean);
        assert_eq!(a, b);
    }
    Ok(())
}
