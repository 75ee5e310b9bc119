use ndarray::{Array4, Axis, Ix3, s, stack};
use whorls_cascade::{Cascade, Model, Result, Snapshot};
use whorls_core::{Estimate, Sampling};
use whorls_spectral::Seed;

use crate::support::{MODEL, TRAINING, fit, observe, recipe, unseen};

fn filter(model: &Model, members: usize) -> Result<Cascade> {
    Cascade::new(model)?.with_sampling(Sampling::new(members, Seed::new(3)))
}

/// Two trajectories side by side. The first has a missing frame and a gap, and the second turns
/// into its mirror image, which is a misfit.
fn frames() -> Vec<Array4<f32>> {
    let pairs = observe(unseen(0))
        .into_iter()
        .zip(observe(unseen(1)))
        .take(12);
    let frame =
        |(time, (mut first, second)): (usize, (ndarray::Array2<f32>, ndarray::Array2<f32>))| {
            match time {
                3 => first.fill(f32::NAN),
                4 => first.slice_mut(s![..5, ..]).fill(f32::NAN),
                _ => {}
            }
            let step = if time < 6 { 1 } else { -1 };
            stack![Axis(0), first, second.slice(s![.., ..;step])].insert_axis(Axis(1))
        };
    pairs.enumerate().map(frame).collect()
}

#[test]
fn a_filter_that_is_saved_after_every_frame_gives_what_one_run_gives() -> Result<()> {
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("state");
    let (mut whole, mut parts) = (filter(&MODEL, 3)?, filter(&MODEL, 3)?);
    let mut last: Vec<Estimate<Ix3>> = Vec::new();
    for frame in frames() {
        last = whole.assimilate_batch(frame.view())?;
        assert_eq!(parts.assimilate_batch(frame.view())?, last);
        Snapshot::save(&parts.snapshots()?, &path)?;
        parts = filter(&MODEL, 3)?.resume(&Snapshot::load(&path)?)?;
    }
    let severe = last
        .iter()
        .map(|estimate| estimate.misfit.is_some_and(|misfit| misfit.severe));
    assert!(severe.eq([false, true]));
    Ok(())
}

#[test]
fn a_state_is_refused_by_any_other_filter() -> Result<()> {
    let mut first = filter(&MODEL, 2)?;
    first.assimilate_batch(frames()[0].view())?;
    let snapshots = first.snapshots()?;
    for (other, snapshots, cause) in [
        (
            filter(&fit(&TRAINING, &recipe(4))?, 2)?,
            &snapshots[..],
            "another model",
        ),
        (filter(&MODEL, 3)?, &snapshots[..], "has 2 members"),
        (filter(&MODEL, 2)?, &snapshots[1..], "these trajectories"),
        (filter(&MODEL, 2)?, &[], "empty"),
    ] {
        let message = other.resume(snapshots).err().unwrap().to_string();
        assert!(message.contains(cause), "{message}");
    }
    Ok(())
}
