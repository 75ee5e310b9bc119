//! LSiM and DINOv2 against PyTorch. `make_distances.py` writes the fixtures.

use std::path::{Path, PathBuf};

use approx::assert_relative_eq;
use ndarray::{Array1, Array3, ArrayView3, Axis, s};
use whorls_distances::{Dinov2, Distance, Lsim, Metric, Result};
use whorls_io::read_fields;
use whorls_nn::Backend;

use crate::{fixture, refused};

fn fields() -> Array3<f32> {
    read_fields(fixture("fields.npy"))
        .unwrap()
        .remove_axis(Axis(0))
}

fn expected<T: serde::de::DeserializeOwned>(key: &str) -> T {
    let all: serde_json::Value =
        serde_json::from_slice(&std::fs::read(fixture("expected.json")).unwrap()).unwrap();
    serde_json::from_value(all[key].clone()).unwrap()
}

fn folder(variable: &str) -> PathBuf {
    std::env::var_os(variable)
        .unwrap_or_else(|| panic!("set {variable}"))
        .into()
}

/// Only the order of `f32` sums and the error function's 3e-7 differ from `transformers`.
fn check_tokens(
    key: &str,
    open: impl Fn(ArrayView3<f32>, &Backend) -> Result<Dinov2>,
) -> Result<()> {
    let (fields, expected) = (fields(), Array1::from_vec(expected::<Vec<f32>>(key)));
    let tokens = open(fields.view(), &Backend::cpu())?.class_tokens(fields.view())?;
    let error = ((&tokens.flatten() - &expected).pow2().sum() / expected.pow2().sum()).sqrt();
    println!("relative error {error:e}");
    assert!(error < 1e-4, "{error}");
    Ok(())
}

#[test]
fn a_small_dinov2_matches_transformers() -> Result<()> {
    check_tokens("dinov2", |fields, backend| {
        Dinov2::from_folder(fixture("dinov2"), fields, backend)
    })
}

#[test]
#[ignore = "needs facebook/dinov2-small in the folder WHORLS_DINOV2"]
fn the_released_dinov2_matches_transformers() -> Result<()> {
    check_tokens("dinov2-small", |fields, backend| {
        Dinov2::from_folder(folder("WHORLS_DINOV2"), fields, backend)
    })
}

#[test]
#[cfg(feature = "dinov2")]
#[ignore = "downloads 88 MB"]
fn dinov2_from_the_hub_matches_transformers() -> Result<()> {
    check_tokens("dinov2-small", Dinov2::from_hub)
}

#[test]
fn a_small_lsim_matches_pytorch() -> Result<()> {
    let (lsim, fields) = (Lsim::load(fixture("lsim.pth"), &Backend::cpu())?, fields());
    let found = lsim.between(fields.slice(s![0, .., ..]), fields.slice(s![1, .., ..]))?;
    assert_relative_eq!(found, expected("lsim"), max_relative = 1e-4); // Rounding in f32.
    let flat = ndarray::Array2::ones((4, 6));
    assert_eq!(lsim.between(flat.view(), flat.view())?, 0.0);
    Ok(())
}

/// The colours of an 8-bit image, `[3, y, x]`.
fn image(path: &Path) -> Array3<f32> {
    let mut reader = png::Decoder::new(std::io::Cursor::new(std::fs::read(path).unwrap()))
        .read_info()
        .unwrap();
    let mut bytes = vec![0; reader.output_buffer_size().unwrap()];
    let info = reader.next_frame(&mut bytes).unwrap();
    let (shape, samples) = (
        (3, info.height as usize, info.width as usize),
        info.color_type.samples(),
    );
    Array3::from_shape_fn(shape, |(c, y, x)| {
        bytes[y * info.line_size + x * samples + c].into()
    })
}

#[test]
#[ignore = "needs LSiM.pth and the plume images of tum-pbs/LSIM in the folder WHORLS_LSIM"]
fn the_released_lsim_gives_the_published_distances() -> Result<()> {
    let folder = folder("WHORLS_LSIM");
    let lsim = Lsim::load(folder.join("LSiM.pth"), &Backend::cpu())?;
    let reference = image(&folder.join("plumeReference.png"));
    for (name, published) in [("plumeA.png", 0.3791), ("plumeB.png", 0.4433)] {
        let found = lsim.between_images(reference.view(), image(&folder.join(name)).view())?;
        println!("{name}: {found}");
        assert_relative_eq!(found, published, epsilon = 1e-4); // The published digits.
    }
    Ok(())
}

#[test]
fn absent_or_damaged_weights_say_where_to_get_them() {
    let (fields, folder) = (fields(), tempfile::tempdir().unwrap());
    let open =
        |metric: Metric, path: Option<&Path>| metric.open(fields.view(), path, &Backend::cpu());
    let (whole, file) = (
        std::fs::read(fixture("lsim.pth")).unwrap(),
        folder.path().join("model.safetensors"),
    );
    for path in [
        None,
        Some(&*file),
        Some(folder.path()),
        Some(&fixture("fields.npy")),
    ] {
        refused(open(Metric::Lsim, path), "github.com/tum-pbs/LSIM");
    }
    for length in (0..whole.len()).step_by(199) {
        std::fs::write(&file, &whole[..length]).unwrap();
        refused(open(Metric::Lsim, Some(&file)), "github.com/tum-pbs/LSIM");
    }
    refused(open(Metric::Dinov2, Some(folder.path())), "no config.json");
    std::fs::copy(
        fixture("dinov2/config.json"),
        folder.path().join("config.json"),
    )
    .unwrap();
    refused(
        open(Metric::Dinov2, Some(folder.path())),
        "huggingface.co/facebook/dinov2-small",
    );
    #[cfg(not(feature = "dinov2"))]
    refused(open(Metric::Dinov2, None), "--features dinov2");
}
