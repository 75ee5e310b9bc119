//! Axes in any order.

use std::fs;

use ndarray::Array;
use rand::SeedableRng;
use rand::seq::SliceRandom;
use rand_chacha::ChaCha8Rng;
use whorls_io::Axes;

use crate::read::assert_counts;
use crate::{Outcome, assert_refused, forge, header, open};

#[test]
fn any_order_of_the_axes_gives_the_same_frames() -> Outcome {
    let (file, mut rng) = (
        tempfile::NamedTempFile::new()?,
        ChaCha8Rng::seed_from_u64(3),
    );
    let names = ["member", "trajectory", "time", "channel", "y", "x"];
    // The second shape takes several blocks, with partial ones at the ends.
    for (shape, trials) in [([2, 3, 4, 5, 6, 7], 40), ([1, 2, 131, 3, 67, 71], 3)] {
        let counts = Array::from_iter((0..shape.iter().product()).map(|n: usize| n as f32));
        let counts = counts.into_shape_with_order(shape)?;
        for _ in 0..trials {
            let mut order = [0, 1, 2, 3, 4, 5];
            order.shuffle(&mut rng);
            let stored = counts.view().permuted_axes(order);
            let data: Vec<_> = stored.iter().flat_map(|n| n.to_le_bytes()).collect();
            fs::write(
                &file,
                forge(
                    &header("<f4", "False", &format!("{:?}", stored.dim())),
                    &data,
                ),
            )?;
            let reader = open(&file, "", &order.map(|axis| names[axis]).join(","))?;
            assert_eq!(reader.layout().shape(), shape);
            assert_counts(&reader)?;
        }
    }
    Ok(())
}

#[test]
fn unusual_shapes_need_their_axes() -> Outcome {
    let file = tempfile::NamedTempFile::new()?;
    for (shape, values, axes, layout) in [
        (
            "(3, 16, 20, 2)",
            1920,
            "time,y,x,channel",
            &[3, 2, 16, 20][..],
        ),
        ("(3, 16, 20, 1)", 960, "time,y,x", &[3, 16, 20]),
    ] {
        fs::write(
            &file,
            forge(&header("|u1", "False", shape), &vec![0; values]),
        )?;
        assert_refused(open(&file, "", ""), "--axes");
        assert_eq!(open(&file, "", axes)?.layout().shape(), layout);
    }
    Ok(())
}

#[test]
fn a_bad_list_of_axes_is_explained() {
    for (text, cause) in [
        ("time,x,x", "x is named twice"),
        ("time,y", "x is missing"),
        ("when,x", "\"when\""),
    ] {
        let message = text.parse::<Axes>().expect_err(cause).to_string();
        assert!(message.contains(cause), "{message}");
    }
}
