//! The shipped encoder.

use ndarray::{Array2, Array3, ArrayView3, Axis, s};
use whorls_distances::benchmarks::{phase_and_translation, rank_consistency};
use whorls_distances::{Distance, Pixel, QgSsl, Representation, Result, SslModel, SslRecipe};
use whorls_nn::Backend;
use whorls_spectral::Seed;

use crate::{QG, noise};

fn open(representation: Representation, reference: ArrayView3<f32>) -> Result<QgSsl> {
    QgSsl::new(
        &SslModel::shipped()?,
        representation,
        reference,
        &Backend::cpu(),
    )
}

/// Six frames of each unseen trajectory.
fn unseen() -> Array3<f32> {
    QG.slice(s![.., ..;8, .., ..])
        .to_shape((48, 64, 64))
        .unwrap()
        .to_owned()
}

#[test]
fn the_file_has_the_compact_recipe_and_at_most_two_megabytes() {
    let recipe = *SslModel::shipped().unwrap().recipe();
    assert_eq!(recipe, SslRecipe::compact(recipe.budget));
    assert!(include_bytes!("../../models/qg-ssl.safetensors").len() <= 2_000_000);
}

#[test]
fn windows_wrap_across_the_edges() -> Result<()> {
    // Every stage's windows fall on one another after these shifts, so only rounding is left.
    for (shape, [dy, dx]) in [([2, 64, 64], [32, 32]), ([2, 64, 128], [32, 64])] {
        let fields = noise(shape, 0);
        let moved = Array3::from_shape_fn(shape, |(i, y, x)| {
            fields[[i, (y + dy) % shape[1], (x + dx) % shape[2]]]
        });
        let [a, b, moved_a, moved_b] = [(&fields, 0), (&fields, 1), (&moved, 0), (&moved, 1)]
            .map(|(all, i)| all.index_axis(Axis(0), i));
        let (aligned, global) = (
            open(Representation::Aligned, fields.view())?,
            open(Representation::Global, fields.view())?,
        );
        assert!(global.between(a, moved_a)? < 1e-4);
        assert!((aligned.between(a, b)? - aligned.between(moved_a, moved_b)?).abs() < 1e-4);
        assert!(aligned.between(a, moved_a)? > 0.01);
    }
    Ok(())
}

#[test]
fn a_field_is_embedded_alike_alone_and_in_a_batch() -> Result<()> {
    let fields = noise([7, 64, 64], 0);
    let distance = open(Representation::Aligned, fields.view())?;
    let (together, alone) = (
        distance.embed(fields.view())?,
        distance.embed(fields.slice(s![5..6, .., ..]))?,
    );
    assert!(distance.compare(&together[5], &alone[0])? < 1e-5); // Rounding in f32.
    Ok(())
}

#[test]
fn the_embeddings_have_not_collapsed() -> Result<()> {
    let fields = unseen();
    for representation in [Representation::Aligned, Representation::Global] {
        let embedded = open(representation, fields.view())?.embed(fields.view())?;
        let matrix =
            Array2::from_shape_fn((embedded.len(), embedded[0].len()), |(i, j)| embedded[i][j]);
        let centred = &matrix - &matrix.mean_axis(Axis(0)).unwrap();
        let gram = centred.dot(&centred.t());
        // The participation ratio of the covariance: 1 if all fields lie on a line.
        let dimension = gram.diag().sum().powi(2) / gram.pow2().sum();
        let deviation = centred.pow2().mean().unwrap().sqrt();
        println!("{representation:?}: dimension {dimension}, deviation {deviation}");
        assert!(
            dimension > 2.0 && deviation > 0.3,
            "{dimension} {deviation}"
        );
    }
    Ok(())
}

#[test]
fn the_aligned_distance_keeps_its_rankings_longer_than_pixels() -> Result<()> {
    let reference = unseen();
    let kept = |distance: &dyn Distance| -> Result<f64> {
        Ok(
            rank_consistency(distance, QG.view(), &[0, 10, 20, 30], &[16], Seed::new(0))?[0]
                .correlation,
        )
    };
    let (learned, pixel) = (
        kept(&open(Representation::Aligned, reference.view())?)?,
        kept(&Pixel::new(reference.view())?)?,
    );
    println!("{learned} against {pixel}");
    assert!(learned > pixel + 0.15, "{learned} against {pixel}");
    Ok(())
}

#[test]
fn the_global_distance_sees_phases_and_not_translations() -> Result<()> {
    let fields = unseen();
    let [phase, moved] = phase_and_translation(
        &open(Representation::Global, fields.view())?,
        fields.view(),
        1,
        Seed::new(0),
    )?;
    println!("{phase} over {moved}");
    assert!(phase > 25.0 * moved, "{phase} over {moved}");
    Ok(())
}
