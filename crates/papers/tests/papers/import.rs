//! Checkpoints written by PyTorch.

use ndarray::{ArrayD, array};
use whorls_nn::torch::TorchError;
use whorls_nn::{Backend, Origin, Parameters, Result};
use whorls_papers::{Fno, ImportError, PaperUnetConfig, import_fno, import_unet, read_checkpoint};

use crate::networks::{dump, fixture, fourier, load, tensor};
use crate::support::assert_close;

#[test]
fn an_imported_fno_matches_pytorch_on_grids_that_slice_its_modes() -> Result<()> {
    let torch = read_checkpoint(&fixture("fno.pt"), "model").unwrap();
    let (config, weights) = import_fno(&torch).unwrap();
    assert_eq!(
        [config.width, config.modes, config.layers, config.projection],
        [2, 6, 2, 1]
    );
    let build = |builder: &mut whorls_nn::Builder| Fno::new(builder, &config);
    let (net, _) = Parameters::build(Origin::Stored(&weights), &Backend::cpu(), build)?;
    let cases = load("sliced.safetensors", "");
    for grid in ["8x6", "9x7", "16x8"] {
        let [input, output] =
            ["input", "output"].map(|role| tensor(&cases, &format!("{role}.{grid}")));
        assert_close(&net.forward(&input, &fourier(&input))?, &output, 1e-5);
    }
    Ok(())
}

#[test]
fn the_unet_configuration_follows_from_its_tensors() {
    let mut torch = dump("unet.");
    let mut expected = PaperUnetConfig {
        widths: vec![8, 16, 32],
        embedding: 16,
        ..PaperUnetConfig::kraichnan()
    };
    assert_eq!(import_unet(&torch).unwrap().0, expected);
    torch.retain(|name, _| !name.starts_with("res_emb") && !name.starts_with("mid_attn"));
    (expected.level_embedding, expected.attention) = (false, false);
    assert_eq!(import_unet(&torch).unwrap().0, expected);
}

#[test]
fn a_missing_extra_or_misshapen_tensor_is_named() {
    type Import = fn(&whorls_nn::Arrays) -> Option<ImportError>;
    let networks: [(_, Import); 2] = [
        ("unet.", |torch| import_unet(torch).err()),
        ("fno.", |torch| import_fno(torch).err()),
    ];
    for (prefix, import) in networks {
        let mut torch = dump(prefix);
        let strays = [
            "stray",
            "blocks.2.bypass.bias",
            "down_blocks.3.downsample.bias",
        ]
        .map(String::from);
        for name in torch.keys().cloned().chain(strays).collect::<Vec<_>>() {
            let named = |error: Option<ImportError>| {
                error.unwrap().to_string().contains(&format!("`{name}`"))
            };
            let kept = torch.insert(name.clone(), ArrayD::zeros(&[3, 1, 2][..]));
            assert!(named(import(&torch)), "{name}");
            torch.remove(&name);
            if let Some(kept) = kept {
                assert!(named(import(&torch)), "{name}");
                torch.insert(name, kept);
            }
        }
    }
}

#[test]
fn half_floats_are_read_and_other_entries_are_named() {
    let read = |key| read_checkpoint(&fixture("fno.pt"), key);
    assert_eq!(read("half").unwrap()["half"], array![1.5, -2.0].into_dyn());
    assert!(
        matches!(read("complex"), Err(ImportError::File { source: TorchError::NotReal { name, .. }, .. }) if name == "blocks.1.spectral.weight_pos_real")
    );
    assert!(matches!(
        read("optimizer"),
        Err(ImportError::File {
            source: TorchError::BadTensor(_),
            ..
        })
    ));
    assert!(
        matches!(read("ema"), Err(ImportError::MissingKey { found, .. }) if found.contains(&"model".into()))
    );
}

#[test]
fn wrapped_modules_shared_dictionaries_and_every_format_give_the_same_weights() {
    let expected = whorls_nn::Arrays::from([
        (
            "0.weight".into(),
            array![[1.0, 2.0, 3.0], [4.0, 5.0, 6.0]].into_dyn(),
        ),
        ("0.bias".into(), array![7.0, 8.0].into_dyn()),
    ]);
    for file in ["protocol2.pt", "protocol4.pt", "protocol5.pt", "legacy.pt"] {
        for key in ["model", "again", "parallel", "compiled", "both"] {
            let found = read_checkpoint(&fixture(file), key).unwrap();
            assert_eq!(found, expected, "{key} of {file}");
        }
    }
}

/// The older format has no checksums, so this damage reaches the pickle's reader.
#[test]
fn a_damaged_pickle_is_a_one_line_error_or_is_read() -> std::io::Result<()> {
    let (bytes, folder) = (std::fs::read(fixture("legacy.pt"))?, tempfile::tempdir()?);
    let path = folder.path().join("damaged.pt");
    for index in 0..bytes.len() {
        let mut flipped = bytes.clone();
        flipped[index] ^= 1 << (index % 8);
        std::fs::write(&path, flipped)?;
        if let Err(error) = read_checkpoint(&path, "model") {
            assert!(!error.to_string().contains(char::is_control));
        }
        std::fs::write(&path, &bytes[..index])?;
        assert!(read_checkpoint(&path, "model").is_err());
    }
    Ok(())
}

#[test]
fn a_damaged_file_is_a_one_line_error_or_reads_unchanged() -> std::io::Result<()> {
    let intact = read_checkpoint(&fixture("fno.pt"), "model").unwrap();
    let (bytes, folder) = (std::fs::read(fixture("fno.pt"))?, tempfile::tempdir()?);
    let path = folder.path().join("damaged.pt");
    assert!(read_checkpoint(&path, "model").is_err());
    for index in (0..bytes.len()).step_by(23) {
        let mut flipped = bytes.clone();
        flipped[index] ^= 0x55;
        for damaged in [&flipped, &bytes[..index]] {
            std::fs::write(&path, damaged)?;
            match read_checkpoint(&path, "model") {
                Ok(arrays) => assert_eq!(arrays, intact),
                Err(error) => assert_eq!(error.to_string().lines().count(), 1),
            }
        }
    }
    Ok(())
}
