//! From the authors' 2D tensors to our configurations and layouts.
//!
//! Layers keep the authors' names. Their axes are reordered, a normalisation's weight and bias become
//! one tensor, and so do the four parts of a Fourier layer's weights.

use std::collections::BTreeSet;

use ndarray::{ArrayD, ArrayViewD, Axis};

use crate::{Dimensions, Fno, FnoConfig, ImportError, PaperUnet, PaperUnetConfig};
use whorls_nn::{Arrays, NnError, Parameters, stored};

/// The configuration that the shapes of a 2D corrector's PyTorch tensors imply, and its weights for
/// [`Origin::Stored`](whorls_nn::Origin::Stored). Shapes do not show the number of groups; it is 8.
pub fn import_unet(torch: &Arrays) -> Result<(PaperUnetConfig, Arrays), ImportError> {
    let [_, fields, _, _] = shape(torch, "input_conv.weight")?;
    let [hidden, waves] = shape(torch, "time_emb.mlp.0.weight")?;
    let [embedding, _] = shape(torch, "time_emb.mlp.2.weight")?;
    let width =
        |depth| Ok(shape::<4>(torch, &format!("down_blocks.{depth}.downsample.weight"))?[0]);
    let config = PaperUnetConfig {
        conditions: fields.saturating_sub(1),
        widths: (0..count(torch, "down_blocks"))
            .map(width)
            .collect::<Result<_, ImportError>>()?,
        frequencies: waves / 2,
        hidden,
        embedding,
        level_embedding: has_layer(torch, "res_emb"),
        attention: has_layer(torch, "mid_attn"),
        ..PaperUnetConfig::kraichnan()
    };
    let weights = convert(
        torch,
        Parameters::shapes(|builder| PaperUnet::new(builder, &config))?,
    )?;
    Ok((config, weights))
}

/// As [`import_unet`], for a 2D forecaster.
pub fn import_fno(torch: &Arrays) -> Result<(FnoConfig, Arrays), ImportError> {
    let config = FnoConfig {
        dimensions: Dimensions::Two,
        width: shape::<4>(torch, "lift.weight")?[0],
        layers: count(torch, "blocks"),
        modes: shape::<4>(torch, "blocks.0.spectral.weight_pos_real")?[3],
        points_per_mode: None,
        projection: shape::<4>(torch, "proj.0.weight")?[0],
    };
    let weights = convert(
        torch,
        Parameters::shapes(|builder| Fno::new(builder, &config))?,
    )?;
    Ok((config, weights))
}

fn shape<const N: usize>(torch: &Arrays, name: &str) -> Result<[usize; N], ImportError> {
    let missing = || NnError::MissingTensor(name.to_owned());
    let found = torch.get(name).ok_or_else(missing)?.shape();
    found.try_into().map_err(|_| ImportError::WrongRank {
        name: name.to_owned(),
        found: found.to_vec(),
        axes: N,
    })
}

/// Every layer has several tensors, so a lone one is reported as extra, not its fellows as missing.
fn has_layer(torch: &Arrays, layer: &str) -> bool {
    let prefix = format!("{layer}.");
    torch
        .keys()
        .filter(|name| name.starts_with(&prefix))
        .count()
        > 1
}

/// The length of the list of layers `list`, which has at least one.
fn count(torch: &Arrays, list: &str) -> usize {
    1 + (1..)
        .take_while(|index| has_layer(torch, &format!("{list}.{index}")))
        .count()
}

/// The tensors `wanted`, which must use up `torch` exactly.
fn convert(torch: &Arrays, wanted: Vec<(String, Vec<usize>)>) -> Result<Arrays, NnError> {
    let mut unused: BTreeSet<_> = torch.keys().collect();
    let mut take = |name: String, shape: &[usize]| -> Result<ArrayViewD<f32>, NnError> {
        unused.remove(&name);
        Ok(stored(torch, &name, shape)?.view())
    };
    let mut weights = Arrays::new();
    for (name, shape) in wanted {
        let mut array = ArrayD::zeros(&shape[..]);
        match shape[..] {
            [_, channels] => {
                let layer = name.trim_end_matches(".affine");
                for (mut row, part) in array.outer_iter_mut().zip(["weight", "bias"]) {
                    row.assign(&take(format!("{layer}.{part}"), &[channels])?);
                }
            }
            [_, _, c, o] if name.contains(".mlp.") || name.contains(".film.") => {
                array.assign(&take(name.clone(), &[o, c])?.t());
            }
            [h, w, c, o] => {
                array.assign(&take(name.clone(), &[o, c, h, w])?.permuted_axes(vec![2, 3, 1, 0]));
            }
            [_, rows, columns, c, o, _] => {
                for (mut side, sign) in array.outer_iter_mut().zip(["pos", "neg"]) {
                    for (mut values, part) in side.axis_iter_mut(Axis(4)).zip(["real", "imag"]) {
                        let given = take(format!("{name}_{sign}_{part}"), &[c, o, rows, columns])?;
                        values.assign(&given.permuted_axes(vec![2, 3, 0, 1]));
                    }
                }
            }
            _ => array.assign(&take(name.clone(), &shape)?),
        }
        weights.insert(name, array);
    }
    match unused.pop_first() {
        Some(extra) => Err(NnError::ExtraTensor(extra.clone())),
        None => Ok(weights),
    }
}
